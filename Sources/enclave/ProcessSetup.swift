import EnclaveCrypto
import EnclaveSystem
import Glibc

/// What has to hold for the whole process before any command runs.
enum ProcessSetup {
  static func prepare() {
    startLibcryptoWithoutConfiguration()
    occupyClosedStandardDescriptors()
    // A closed pipe or a size limit then fails the write, which is reported, instead of killing us in mid-operation.
    signal(SIGPIPE, SIG_IGN)
    signal(SIGXFSZ, SIG_IGN)
    // If our parent had this ignored, the kernel would throw a child's status away.
    signal(SIGCHLD, SIG_DFL)
    CurrentProcess.forbidCoreDumps()
  }

  /// Swift replaces the bytes that it cannot read, so going on would read or write a file of another name.
  static func refuseArgumentsThatAreNotUTF8() throws {
    let arguments = UnsafeBufferPointer(start: CommandLine.unsafeArgv, count: Int(CommandLine.argc))
    for case (let position, let argument?) in arguments.enumerated().dropFirst() {
      guard String(validatingCString: argument) != nil else {
        throw EnclaveError(
          .invalidArgument, "Argument \(position) is not valid UTF-8.",
          hint: "For a file of such a name, use the shell's < or > instead.")
      }
    }
  }

  /// Otherwise the TPM's connection could become descriptor 1 and be sent our output. The stand-in is opened the
  /// wrong way round, so using it fails just as using a closed descriptor would.
  private static func occupyClosedStandardDescriptors() {
    for descriptor in STDIN_FILENO...STDERR_FILENO where fcntl(descriptor, F_GETFD) == -1 {
      _ = open("/dev/null", (descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC)
    }
  }
}
