import Glibc

/// The user database's entry for this process.
package enum Account {
  /// The home folder, for services and cron jobs that are started without HOME.
  package static var homeDirectory: String? {
    withUnsafeTemporaryAllocation(of: CChar.self, capacity: 16_384) { strings in
      var (entry, found): (passwd, UnsafeMutablePointer<passwd>?) = (passwd(), nil)
      guard let base = strings.baseAddress, getpwuid_r(geteuid(), &entry, base, strings.count, &found) == 0,
        found != nil, let directory = entry.pw_dir, directory.pointee != 0
      else { return nil }
      return String(cString: directory)
    }
  }
}
