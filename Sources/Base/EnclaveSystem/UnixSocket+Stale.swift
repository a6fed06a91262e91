import EnclaveCrypto
import Glibc

extension UnixSocket {
  /// Frees `path` of a socket that nobody listens at, and refuses anything else there. Call it under a lock.
  package static func removeStale(at path: String, hintIfLive: String) throws {
    var status = stat()
    guard lstat(path, &status) == 0 else { return }
    guard status.st_mode & S_IFMT == S_IFSOCK else {
      throw EnclaveError(
        .alreadyExists, "The file \(path) is in the way, and is not a socket.", hint: "Move it, or choose another path."
      )
    }
    do {
      _ = try connect(to: path)
    } catch let error as EnclaveError where error == .system(ECONNREFUSED, "connect to \(path)") {
      return try Files.remove(path)
    }
    throw EnclaveError(.alreadyExists, "Another program is listening at \(path).", hint: hintIfLive)
  }
}
