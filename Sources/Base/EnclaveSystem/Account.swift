import Glibc

/// Entries of the user database.
package enum Account {
  /// This process's home folder, for services and cron jobs that are started without HOME.
  package static var homeDirectory: String? { field(of: geteuid()) { $0.pw_dir } }

  package static func name(of user: uid_t) -> String? { field(of: user) { $0.pw_name } }

  private static func field(of user: uid_t, _ choose: (passwd) -> UnsafeMutablePointer<CChar>?) -> String? {
    withUnsafeTemporaryAllocation(of: CChar.self, capacity: 16_384) { strings in
      var (entry, found): (passwd, UnsafeMutablePointer<passwd>?) = (passwd(), nil)
      guard let base = strings.baseAddress, getpwuid_r(user, &entry, base, strings.count, &found) == 0,
        found != nil, let text = choose(entry), text.pointee != 0
      else { return nil }
      return String(cString: text)
    }
  }
}
