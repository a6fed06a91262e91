internal import CEnclaveSystem
import EnclaveCrypto
import Glibc

/// Settings of this process as a whole. They are for programs: a library has no business changing them.
package enum CurrentProcess {
  /// The first thing that each of our programs does.
  package static func prepare() {
    startLibcryptoWithoutConfiguration()
    occupyClosedStandardDescriptors()
    // A closed pipe or a size limit then fails the write, which is reported, instead of killing us in mid-operation.
    signal(SIGPIPE, SIG_IGN)
    signal(SIGXFSZ, SIG_IGN)
    // If our parent had this ignored, the kernel would throw a child's status away.
    signal(SIGCHLD, SIG_DFL)
    forbidCoreDumps()
  }

  /// Keeps secrets out of core files. Programs that this one starts are not affected.
  package static func forbidCoreDumps() {
    // Only a sandbox that filters prctl can refuse, and that is no reason to deny the user a key.
    _ = enclave_forbid_dumps()
  }

  /// Otherwise a connection could become descriptor 1 and be sent our output. The stand-in is opened the
  /// wrong way round, so using it fails just as using a closed descriptor would.
  private static func occupyClosedStandardDescriptors() {
    for descriptor in STDIN_FILENO...STDERR_FILENO where fcntl(descriptor, F_GETFD) == -1 {
      _ = open("/dev/null", (descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC)
    }
  }

  /// Becomes another program, so that no copy of a secret in `environment` stays behind. It returns only by throwing.
  package static func replace(with path: String, _ arguments: [String], environment: [SecretBytes]) throws {
    let strings = arguments.map { SecretBytes($0) } + environment
    let block = SecretBytes(joining: strings.flatMap { [$0, SecretBytes([0])] })
    let failure = block.withUnsafeBytes { block in
      var next = UnsafeMutablePointer(mutating: block.baseAddress?.assumingMemoryBound(to: CChar.self))
      let pointers = strings.map { string in exchange(&next, with: next?.advanced(by: string.count + 1)) }
      // Our programs ignore these for their own sake.
      for number in [SIGPIPE, SIGXFSZ] { signal(number, SIG_DFL) }
      execve(path, pointers.prefix(arguments.count) + [nil], pointers.dropFirst(arguments.count) + [nil])
      return errno
    }
    throw EnclaveError.system(failure, "run \(path)")
  }
}
