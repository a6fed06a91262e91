import EnclaveCoding
import EnclaveCrypto
import Glibc

extension EnclaveError {
  /// The error for a failed system call. `action` completes "Could not …", as in "read /a/b".
  ///
  /// The code is always `.inputOutput`: only the caller can tell whether ENOENT is a definite absence.
  package static func system(_ errno: Int32, _ action: String) -> EnclaveError {
    let reason = errno == EISDIR ? "It is a folder" : strerror(errno).map { String(cString: $0) } ?? "Error \(errno)"
    let clause = reason.prefix(1).lowercased() + reason.dropFirst()
    return EnclaveError(.inputOutput, "Could not \(action.printable): \(clause).", hint: hint(for: errno))
  }

  private static func hint(for errno: Int32) -> String? {
    switch errno {
    case ENOSPC: "Free some space on that disk, or choose a place on another."
    case EDQUOT: "Free some of your disk quota, or choose a place on another disk."
    case EFBIG: "Raise the limit on file size (ulimit -f), or choose a file system that takes larger files."
    case EACCES, EPERM: "Check the owner and permissions of the file and of each folder above it (namei -l shows them)."
    case EROFS: "Choose a place that can be written to, or mount that file system read-write."
    case EISDIR: "Name a file instead."
    case ENOTDIR: "A part of the path that should be a folder is a file. Check the path."
    case ENOENT: "Check the path, and that its folder exists."
    case ELOOP: "Check the path for a symbolic link that leads back to itself."
    case ENAMETOOLONG: "Choose a shorter name."
    case EMFILE, ENFILE: "Close some files, or raise the limit on open files (ulimit -n)."
    case ENOMEM, EAGAIN: "The system is short of memory or processes. Try again when it is less busy."
    case EPIPE: "The program at the other end stopped reading."
    case EBADF: "Check that the descriptor is open, and in the right direction."
    case ENXIO, ENODEV: "It is a socket, or a device that is not there. Name a file or a pipe instead."
    case EIO, ESTALE: "The disk or its connection may be failing. Look in the kernel's log (dmesg)."
    default: nil
    }
  }

  static func alreadyExists(_ path: String) -> EnclaveError {
    EnclaveError(
      .alreadyExists, "The file \(path.printable) already exists.", hint: "Choose another name, or remove it first.")
  }
}

/// Makes a system call, again for as long as a signal interrupts it.
package func retryingInterrupts<Result: SignedInteger>(_ call: () -> Result) -> Result {
  while true {
    let result = call()
    if result != -1 || errno != EINTR { return result }
  }
}

/// Makes a system call, and throws if it fails. `action` completes "Could not …".
@discardableResult
package func systemCall<Result: SignedInteger>(_ action: @autoclosure () -> String, _ call: () -> Result) throws
  -> Result
{
  let result = retryingInterrupts(call)
  guard result != -1 else { throw EnclaveError.system(errno, action()) }
  return result
}
