import EnclaveCoding
import EnclaveCrypto
import Glibc

extension Files {
  /// A folder of this user's alone that is gone after a reboot.
  package static func runtimeDirectory() throws -> String {
    try runtimeDirectory(under: Environment.value("XDG_RUNTIME_DIR"))
  }

  /// The same, where `base` stands for XDG_RUNTIME_DIR. With nil, the answer does not depend on the environment.
  package static func runtimeDirectory(under base: String?) throws -> String {
    if let path = sessionDirectory(under: base), let directory = try? privateDirectory(path) { return directory }
    return try privateDirectory(sharedMemoryDirectory)
  }

  /// Each folder that `runtimeDirectory()` has made so far, as far as this process can tell. It makes none.
  static var existingRuntimeDirectories: [String] {
    // A cron job lacks the variable that a login has.
    let bases = [Environment.value("XDG_RUNTIME_DIR"), "/run/user/\(geteuid())"]
    var seen: Set<[UInt]> = []
    // A folder with two names is listed once, by the name that `runtimeDirectory()` gives it.
    return (bases.compactMap(sessionDirectory) + [sharedMemoryDirectory]).filter { path in
      var status = stat()
      return lstat(path, &status) == 0 && isPrivateDirectory(status)
        && seen.insert([UInt(status.st_dev), UInt(status.st_ino)]).inserted
    }
  }

  /// Makes or checks a folder in a place where someone else could have got there first.
  static func privateDirectory(_ path: String) throws -> String {
    if mkdir(path, 0o700) != 0, errno != EEXIST { throw EnclaveError.system(errno, "make the folder \(path)") }
    var status = stat()
    try systemCall("examine \(path)") { lstat(path, &status) }
    guard isPrivateDirectory(status) else {
      throw EnclaveError(
        .inputOutput, "The path \(path.printable) is not a folder that belongs to this user alone.",
        hint: "Remove it, or have its owner remove it.")
    }
    return path
  }

  private static var sharedMemoryDirectory: String { "/dev/shm/enclave-\(geteuid())" }

  private static func sessionDirectory(under base: String?) -> String? {
    var status = stat()
    // After `su`, the variable still names the first user's folder.
    guard let base, base.utf8.first == slash, stat(base, &status) == 0, status.st_uid == geteuid() else { return nil }
    return base + "/enclave"
  }

  private static func isPrivateDirectory(_ status: stat) -> Bool {
    status.isDirectory && status.st_uid == geteuid() && status.st_mode & 0o077 == 0
  }
}
