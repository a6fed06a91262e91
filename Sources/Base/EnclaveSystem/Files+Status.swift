import Glibc

extension Files {
  /// What `path` leads to, if it can be reached.
  package static func status(of path: String) -> stat? {
    var status = stat()
    return stat(path, &status) == 0 ? status : nil
  }

  /// Takes away whatever a file allows its group and others.
  package static func restrictToOwner(_ path: String) throws {
    guard let mode = status(of: path)?.st_mode, mode & 0o077 != 0 else { return }
    try systemCall("make \(path) private") { chmod(path, mode & 0o700) }
  }
}

extension stat {
  package var isRegularFile: Bool { st_mode & S_IFMT == S_IFREG }
  package var isDirectory: Bool { st_mode & S_IFMT == S_IFDIR }
  package var isSymbolicLink: Bool { st_mode & S_IFMT == S_IFLNK }
  package var isPipeOrSocket: Bool { st_mode & S_IFMT == S_IFIFO || st_mode & S_IFMT == S_IFSOCK }
  var isStream: Bool { st_mode & S_IFMT == S_IFIFO || st_mode & S_IFMT == S_IFCHR }
  package var isCharacterDevice: Bool { st_mode & S_IFMT == S_IFCHR }
}
