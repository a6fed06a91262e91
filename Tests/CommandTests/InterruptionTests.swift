import EnclaveTestSupport
import EnclaveTesting
import Testing

/// The passcode's commands and `setup`, killed at each TPM command and at each change to a file.
struct InterruptionTests {
  @Test func set() throws {
    try interrupt(
      """
      def finished():
          ok("passcode remove --yes")
      finished()
      for step in kills(lambda: "passcode set --passcode-file right"):
          # Whichever of these comes next has to clean up.
          run(("status", "lock", "doctor", "unlock --passcode-file right")[step % 4])
          count = len(indices())
          assert (count, run("passcode set --passcode-file right")) in ((0, 0), (3, 4)), count
          outcomes.add(count)
          ok("key create k --require passcode --accessible when-unlocked", "sign -k k message --passcode-file right")
          ok("passcode remove --yes")
          os.remove(home + "/keys/k.pem")
      assert indices() == []
      """)
  }

  @Test func change() throws {
    try interrupt(
      """
      subprocess.run("tpm2_dictionarylockout --setup-parameters --max-tries 500".split(), check=True)
      old, new, before = "right", "new", indices()
      def finished():
          global old, new
          old, new = new, old
      for step in kills(lambda: f"passcode change --passcode-file {old} --new-passcode-file {new}"):
          statuses = [run(f"sign -k each message --passcode-file {name}") for name in (old, new)]
          assert sorted(statuses) == [0, 5], statuses
          outcomes.add(statuses[0])
          if statuses[0]:
              old, new = new, old
          ok("sign -k first message", f"sign -k unlocked message --passcode-file {old}")
          assert indices() == before
      """, spendsTries: true)
  }

  @Test func remove() throws {
    try interrupt(
      """
      def renew():
          shutil.rmtree(home + "/keys")
          ok("passcode set --passcode-file right", "key create unlocked --accessible when-unlocked")
          ok("key create first --accessible after-first-unlock")
      finished = renew
      for step in kills(lambda: "passcode remove --yes"):
          survives = json.loads(enclave("status", "--json"))["passcode"]
          outcomes.add(survives)
          assert run("sign -k unlocked message --passcode-file right") == (0 if survives else 12)
          if survives:
              ok("sign -k first message")
          else:
              assert indices() == []
              renew()
          assert len(indices()) == 3
      """)
  }

  /// After a reboot an unlock has the most to do: it sets up both tokens, and writes both indices.
  @Test func unlock() throws {
    try interrupt(
      """
      def reboot():
          subprocess.run(["tpm2_shutdown", "--clear"], check=True)
          with socket.socket(socket.AF_UNIX) as control:
              control.connect(os.environ["ENCLAVE_TPM"].split("path=")[1] + ".ctrl")
              control.sendall(bytes.fromhex("00000002 00000000"))  # CMD_INIT
              assert control.recv(4) == bytes(4)
          subprocess.run(["tpm2_startup", "--clear"], check=True)
      finished = reboot
      reboot()
      for step in kills(lambda: "unlock --passcode-file right"):
          outcomes.add(run("sign -k unlocked message"))
          ok("unlock --passcode-file right", "sign -k unlocked message", "sign -k first message")
          reboot()
      assert outcomes == {0, 6} and len(indices()) == 3
      """)
  }

  @Test func lock() throws {
    try interrupt(
      """
      def steal():
          ok("unlock --passcode-file right")
          shutil.copytree(os.environ["ENCLAVE_RUNTIME_DIR"], "stolen", dirs_exist_ok=True)
          assert run("sign -k unlocked message", ENCLAVE_RUNTIME_DIR=os.path.abspath("stolen")) == 0
      finished = steal
      steal()
      for step in kills(lambda: "lock"):
          outcomes.add(run("sign -k unlocked message"))
          ok("lock")
          assert run("sign -k unlocked message", ENCLAVE_RUNTIME_DIR=os.path.abspath("stolen")) == 6
          steal()
      assert outcomes == {0, 6} and len(indices()) == 3
      """)
  }

  @Test func setupNeverSetsAPasswordThatIsNotOnTheDisk() throws {
    try interrupt(
      """
      def finished():
          subprocess.run(["tpm2_changeauth", "-cl", "-pstr:" + Path("saved").read_text().strip()], check=True)
          os.remove("saved")
      for step in kills(lambda: "setup --lockout-password-out saved"):
          is_set = json.loads(enclave("status", "--json"))["lockoutPassword"]
          outcomes.add(is_set)
          if is_set:
              finished()
          Path("saved").unlink(missing_ok=True)
      """)
  }

  /// Runs Python that loops over `kills`, and has to see the command both cut off too early to count and late enough.
  /// It may define `finished`, to undo a run that was not killed.
  private func interrupt(_ loop: String, spendsTries: Bool = false) throws {
    let bench = try Workbench.withPasscode()
    try bench.folder.write("killer.c", Self.killer)
    try bench.ok("clang -shared -fPIC killer.c -o killer.so")
    try bench.python(ProcessTests.relay + Self.harness + loop + "\nassert len(outcomes) == 2, outcomes")
    #expect(try bench.tpm.leftovers() == [])
    #expect(try bench.ok("find $ENCLAVE_HOME $ENCLAVE_RUNTIME_DIR -name '*.tmp*'") == "")
    if !spendsTries { #expect(try bench.triesSpent() == 0) }
  }

  private static let harness = """
    import itertools, shutil
    home, outcomes = os.environ["ENCLAVE_HOME"], set()
    def finished():
        pass
    def run(command, **variables):
        print(command, file=sys.stderr, flush=True)
        return subprocess.run(["enclave", *command.split()], stdout=subprocess.DEVNULL, env=os.environ | variables).returncode
    def ok(*commands):
        for command in commands:
            assert run(command) == 0, command
    def indices():
        return subprocess.check_output(["tpm2_getcap", "handles-nv-index"]).splitlines()
    def kills(command):
        for kill in (
            lambda step: run(command(), LD_PRELOAD="./killer.so", KILL_AT=str(step)),
            lambda step: relay(command(), step, lambda victim: victim.kill()).returncode,
        ):
            for step in itertools.count(1):
                if (status := kill(step)) == 0:
                    break
                assert status == -9, status
                print("killed at", step, file=sys.stderr, flush=True)
                yield step
            assert step > 1
            finished()

    """

  /// A library to preload. It kills its process just before the call number KILL_AT that changes or syncs a file.
  private static let killer = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <signal.h>
    #include <stdlib.h>
    static _Atomic int count;
    #define WRAP(name, parameters, ...) int name parameters { \\
      if (++count == atoi(getenv("KILL_AT"))) raise(SIGKILL); \\
      return ((int (*) parameters)dlsym(RTLD_NEXT, #name))(__VA_ARGS__); }
    WRAP(fsync, (int file), file)
    WRAP(unlink, (const char *path), path)
    WRAP(rename, (const char *from, const char *to), from, to)
    WRAP(linkat, (int a, const char *from, int b, const char *to, int flags), a, from, b, to, flags)
    """
}
