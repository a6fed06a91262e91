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

  private func interrupt(_ loop: String, spendsTries: Bool = false) throws {
    try Workbench.withPasscode().interrupt(loop, spendsTries: spendsTries)
  }
}
