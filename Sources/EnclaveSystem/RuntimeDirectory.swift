import EnclaveCrypto
import Glibc

extension Files {
  /// A folder of this user's alone that is gone after a reboot.
  package static func runtimeDirectory() throws -> String {
    try runtimeDirectory(under: Environment.value("XDG_RUNTIME_DIR"))
  }

  /// The same, where `base` stands for XDG_RUNTIME_DIR. With nil, the answer does not depend on the environment.
  package static func runtimeDirectory(under base: String?) throws -> String {
    var status = stat()
    // After `su`, the variable still names the first user's folder.
    if let base, base.utf8.first == slash, stat(base, &status) == 0, status.st_uid == geteuid(),
      let directory = try? privateDirectory(base + "/enclave")
    {
      return directory
    }
    return try privateDirectory("/dev/shm/enclave-\(geteuid())")
  }

  /// Makes or checks a folder in a place where someone else could have got there first.
  static func privateDirectory(_ path: String) throws -> String {
    if mkdir(path, 0o700) != 0, errno != EEXIST { throw EnclaveError.system(errno, "make the folder \(path)") }
    var status = stat()
    try systemCall("examine \(path)") { lstat(path, &status) }
    guard status.isDirectory, status.st_uid == geteuid(), status.st_mode & 0o077 == 0 else {
      throw EnclaveError(
        .inputOutput, "The path \(path.printable) is not a folder that belongs to this user alone.",
        hint: "Remove it, or have its owner remove it.")
    }
    return path
  }
}
