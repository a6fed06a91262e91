import EnclaveVerifier
import FoundationEssentials

/// A server's own database, written against the public protocol alone.
actor MemoryStorage: RegistryStorage {
  private var rows: [String: RegistryRecord] = [:]
  private var interruption: (@Sendable () async throws -> Void)?
  /// The keys that each successful commit wrote, up to their first slash.
  private(set) var writes: [[String]] = []

  /// Runs `body` once, between a verifier's reads and its commit.
  func beforeNextCommit(_ body: @escaping @Sendable () async throws -> Void) { interruption = body }

  /// Adds copies of every record, under keys of their own.
  func multiply(by factor: Int) {
    for record in Array(rows.values) {
      for key in (1..<factor).map({ "\(record.key)\($0)" }) {
        rows[key] = RegistryRecord(key: key, value: record.value, expiry: record.expiry)
      }
    }
  }

  func value(for key: String) -> Data? { rows[key]?.value }

  func records(withPrefix prefix: String) -> [RegistryRecord] { rows.values.filter { $0.key.hasPrefix(prefix) } }

  func records(expiredBy time: Date, limit: Int) -> [RegistryRecord] {
    Array(rows.values.filter { $0.expiry ?? .distantFuture <= time }.prefix(limit))
  }

  func commit(_ changes: [RegistryChange]) async throws -> Bool {
    let pending = exchange(&interruption, with: nil)
    try await pending?()
    guard changes.allSatisfy({ rows[$0.key]?.value == $0.expected }) else { return false }
    for change in changes { rows[change.key] = change.replacement }
    let written = changes.filter { $0.replacement?.value != $0.expected }
    writes.append(written.map { String($0.key.prefix { $0 != "/" }) }.sorted())
    return true
  }
}
