import EnclaveTestSupport
import EnclaveTesting
import Testing

extension Workbench {
  /// Runs Python that loops over `kills`, and has to see the command both cut off too early to count and late enough.
  /// It may define `finished`, to undo a run that was not killed.
  func interrupt(_ loop: String, spendsTries: Bool = false) throws {
    try folder.write("killer.c", Self.killer)
    try ok("clang -shared -fPIC killer.c -o killer.so")
    try python(ProcessTests.relay + Self.harness + loop + "\nassert len(outcomes) == 2, outcomes")
    #expect(try tpm.leftovers() == [])
    #expect(try ok("find $ENCLAVE_HOME $ENCLAVE_RUNTIME_DIR -name '*.tmp*'") == "")
    if !spendsTries { #expect(try triesSpent() == 0) }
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
    def kills(command, at_tpm=True):
        for kill in (
            lambda step: run(command(), LD_PRELOAD="./killer.so", KILL_AT=str(step)),
            lambda step: relay(command(), step, lambda victim: victim.kill()).returncode,
        )[:2 if at_tpm else 1]:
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
    WRAP(fdatasync, (int file), file)
    WRAP(unlink, (const char *path), path)
    WRAP(rename, (const char *from, const char *to), from, to)
    WRAP(linkat, (int a, const char *from, int b, const char *to, int flags), a, from, b, to, flags)
    """
}
