// EnclaveProgram: what each of our programs does to its own process as it starts.

internal import CEnclaveProgram
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// How our programs set up their process. A library has no business doing any of this to its host.
package enum Startup {
  /// The first thing that each of them does.
  package static func prepare() {
    enclave_let_large_requests_fail()
    CurrentProcess.noteIgnoredSignals()
    enclave_start_libcrypto()
    let shortage = EnclaveError.shortOfMemory()
    endOnShortMemory(saying: shortage.description + "\n", status: shortage.code.exitStatus)
    occupyClosedStandardDescriptors()
    // A closed pipe or a size limit then fails the write, which is reported, instead of killing us in mid-operation.
    signal(SIGPIPE, SIG_IGN)
    signal(SIGXFSZ, SIG_IGN)
    // If our parent had this ignored, the kernel would throw a child's status away.
    signal(SIGCHLD, SIG_DFL)
    disarmBacktracer()
    enclave_forbid_dumps()
    NamedDraft.removeOnEndingSignals()
  }

  /// How the program ends when an allocation fails that cannot throw. By then nothing can be put into words any more.
  package static func endOnShortMemory(saying report: String, status: Int32) {
    enclave_set_memory_report(report, status)
  }

  /// For a command that will soon open a session: another thread builds the tables that it would wait for.
  package static func warmUpLibcrypto() { try? WorkerThread.detach { enclave_warm_up_libcrypto() } }

  /// On a crash or a Ctrl-\, Swift's runtime can hand our memory to a program that it finds in the current folder.
  private static func disarmBacktracer() {
    for number in [SIGQUIT, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP] {
      let previous = signal(number, SIG_DFL)
      if unsafeBitCast(previous, to: Int.self) == unsafeBitCast(SIG_IGN, to: Int.self) { signal(number, SIG_IGN) }
    }
  }

  /// Otherwise a connection could become descriptor 1 and be sent our output. The stand-in is opened the
  /// wrong way round, so using it fails just as using a closed descriptor would.
  private static func occupyClosedStandardDescriptors() {
    for descriptor in STDIN_FILENO...STDERR_FILENO where fcntl(descriptor, F_GETFD) == -1 {
      _ = open("/dev/null", (descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC)
    }
  }
}
