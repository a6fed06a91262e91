import FoundationEssentials

/// Where a verifier keeps its records: a table of keys and opaque values, with one atomic operation.
///
/// Every rule lives in `Verifier`, so a database has only to get `commit` right. Keys are ASCII of up to 128 bytes, in
/// which letter case matters. Values hold the AES keys of OTP tokens, so keep them as you would passwords. Never let the
/// database drop an expired record by itself: the verifier must note what it prunes.
public protocol RegistryStorage: Sendable {
  /// The value under `key` as of the latest commit, or nil if there is none.
  func value(for key: String) async throws -> Data?

  /// The values of those `keys` that have one. By default it asks for each in turn.
  func values(for keys: [String]) async throws -> [String: Data]

  /// The records whose keys start with `prefix`, in any order.
  func records(withPrefix prefix: String) async throws -> [RegistryRecord]

  /// The first `limit` of them whose keys come after `key`, in the order of their bytes. By default it reads them all.
  func records(withPrefix prefix: String, after key: String, limit: Int) async throws -> [RegistryRecord]

  /// Up to `limit` of the records whose expiry is at or before `time`, in any order.
  func records(expiredBy time: Date, limit: Int) async throws -> [RegistryRecord]

  /// In one serializable transaction: if every key holds its `expected` value, makes every change durable and returns
  /// true. Otherwise changes nothing and returns false, and the verifier starts again.
  func commit(_ changes: [RegistryChange]) async throws -> Bool
}

extension RegistryStorage {
  /// Asks for each in turn.
  public func values(for keys: [String]) async throws -> [String: Data] {
    var found: [String: Data] = [:]
    for key in keys { found[key] = try await value(for: key) }
    return found
  }

  /// Reads all that have the prefix, and keeps a page of them.
  public func records(withPrefix prefix: String, after key: String, limit: Int) async throws -> [RegistryRecord] {
    let later = try await records(withPrefix: prefix).filter { key < $0.key }
    return Array(later.sorted { $0.key < $1.key }.prefix(max(limit, 0)))
  }

  /// Hands over the records in order, a page at a time, for as long as `visit` returns true.
  func scan(_ prefix: String, after key: String = "", visit: ([RegistryRecord]) async throws -> Bool) async throws {
    var key = key
    while true {
      let page = try await records(withPrefix: prefix, after: key, limit: RegistryRecord.pageSize)
      guard try await visit(page), page.count >= RegistryRecord.pageSize, let last = page.last else { return }
      key = last.key
    }
  }
}

/// One row of a registry.
public struct RegistryRecord: Hashable, Sendable {
  static let pageSize: Int = 1000

  /// Its unique name.
  public let key: String
  /// A few kilobytes at most.
  public let value: Data
  /// When the verifier may prune it, in whole seconds. Nil for a record that is kept.
  public let expiry: Date?

  /// Makes a record from what was stored.
  public init(key: String, value: Data, expiry: Date?) {
    self.key = key
    self.value = value
    self.expiry = expiry
  }

  /// A key that is not ASCII is damaged: nothing looks it up, and it may not reach a storage again as it was.
  var hasSoundKey: Bool { key.utf8.allSatisfy { (0x21...0x7E).contains($0) } }
}

/// One key's part in a commit. No two in a commit have the same key.
public struct RegistryChange: Sendable {
  /// The key to check, and to write.
  public let key: String
  /// What it must hold now, or nil if it must be absent.
  public let expected: Data?
  /// What it holds afterwards, or nil for nothing. If that is the expected value, there is nothing to write.
  public let replacement: RegistryRecord?

  /// Makes a change, for testing a storage of your own.
  public init(key: String, expected: Data?, replacement: RegistryRecord?) {
    self.key = key
    self.expected = expected
    self.replacement = replacement
  }
}
