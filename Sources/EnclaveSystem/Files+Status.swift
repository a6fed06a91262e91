import Glibc

extension Files {
  /// What `path` leads to, if it can be reached.
  package static func status(of path: String) -> stat? {
    var status = stat()
    return stat(path, &status) == 0 ? status : nil
  }
}

extension stat {
  package var isCharacterDevice: Bool { st_mode & S_IFMT == S_IFCHR }
}
