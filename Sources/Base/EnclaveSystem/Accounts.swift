import Glibc

/// Entries of the user database.
package enum Account {
  /// This process's home folder, for services and cron jobs that are started without HOME.
  package static var homeDirectory: String? { field(of: geteuid()) { $0.pw_dir } }

  package static func name(of user: uid_t) -> String? { field(of: user) { $0.pw_name } }

  /// The ID of a user who is named, or given by number.
  package static func identifier(of user: String) -> uid_t? {
    withUnsafeTemporaryAllocation(of: CChar.self, capacity: 16_384) { strings in
      var (entry, found): (passwd, UnsafeMutablePointer<passwd>?) = (passwd(), nil)
      guard let base = strings.baseAddress, getpwnam_r(user, &entry, base, strings.count, &found) == 0, found != nil
      else { return uid_t(user) }
      return entry.pw_uid
    }
  }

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

/// An entry of the group database.
package struct Group {
  private static let mostGroups: Int = 65_536

  private let identifier: gid_t

  package init(_ identifier: gid_t) { self.identifier = identifier }

  /// Whether it stands for a group that this user namespace cannot name.
  package var isUnmapped: Bool { identifier == 65_534 }

  package var name: String? {
    withUnsafeTemporaryAllocation(of: CChar.self, capacity: 1 << 20) { strings in
      var (entry, found): (group, UnsafeMutablePointer<group>?) = (group(), nil)
      guard let base = strings.baseAddress, getgrgid_r(identifier, &entry, base, strings.count, &found) == 0,
        found != nil, let text = entry.gr_name
      else { return nil }
      return String(cString: text)
    }
  }

  package var includesThisProcess: Bool {
    var held = [gid_t](repeating: 0, count: Self.mostGroups)
    let count = getgroups(Int32(held.count), &held)
    return getegid() == identifier || held.prefix(max(Int(count), 0)).contains(identifier)
  }

  /// Whether a new login would have it.
  package var includesThisUser: Bool {
    var (groups, count) = ([gid_t](repeating: 0, count: Self.mostGroups), Int32(Self.mostGroups))
    guard let user = Account.name(of: geteuid()), getgrouplist(user, getegid(), &groups, &count) >= 0 else {
      return false
    }
    return groups.prefix(Int(count)).contains(identifier)
  }
}
