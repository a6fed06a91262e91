import Foundation

func permissions(_ path: String) -> mode_t {
  var status = stat()
  stat(path, &status)
  return status.st_mode & 0o777
}

/// Root passes every check of permissions. Call this only inside an exit test.
func dropPrivileges() {
  if geteuid() == 0, setuid(65534) != 0 { exit(99) }
}
