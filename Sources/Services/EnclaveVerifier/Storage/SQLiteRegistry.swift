import EnclaveCoding
import EnclaveDatabase
import EnclaveSystem
import FoundationEssentials

/// A registry in one SQLite file, which any number of tasks and processes may share.
///
/// Commits that arrive together share one transaction. None is reported before that is on the disk.
public final class SQLiteRegistry: RegistryStorage {
  private let file: RegistryFile
  private let reads: Batcher<[String], [String: Data]>
  private let commits: Batcher<[RegistryChange], Bool>

  /// Touches nothing yet. The first write makes the file, with mode 0600.
  ///
  /// - Parameters:
  ///   - path: The file, on a local disk.
  ///   - timeout: How long to wait for another process that is writing.
  public init(path: String, timeout: Duration = .seconds(30)) throws {
    let file = RegistryFile(path: try Files.absolute(path), timeout: timeout)
    self.file = file
    reads = Batcher(width: 1, timeout: timeout) { batch, _ in try batch.map(file.values(for: Set(batch.joined())).only)
    }
    commits = Batcher(width: 1, timeout: timeout) { batch, _ in try file.commit(CommitBatch(batch)) }
  }

  /// The value under `key`, or nil if there is none.
  public func value(for key: String) async throws -> Data? { try await values(for: [key])[key] }

  /// The values of those `keys` that have one.
  public func values(for keys: [String]) async throws -> [String: Data] { try await reads.submit(keys) }

  /// The records whose keys start with `prefix`.
  public func records(withPrefix prefix: String) async throws -> [RegistryRecord] {
    try await records(withPrefix: prefix, after: "", limit: .max)
  }

  /// The first `limit` of them whose keys come after `key`.
  public func records(withPrefix prefix: String, after key: String, limit: Int) async throws -> [RegistryRecord] {
    try await records(
      where: "key >= ? AND key <> ? AND key < ? ORDER BY key LIMIT ?",
      [.text(max(prefix, key)), .text(key), .text(prefix + "\u{7F}"), .integer(Int64(max(limit, 0)))])
  }

  /// Up to `limit` of the records whose expiry is at or before `time`.
  public func records(expiredBy time: Date, limit: Int) async throws -> [RegistryRecord] {
    try await records(where: "expiry <= ? LIMIT ?", [.integer(time.milliseconds), .integer(Int64(limit))])
  }

  /// Makes all the changes if every key holds what is expected, and says whether it did.
  public func commit(_ changes: [RegistryChange]) async throws -> Bool { try await commits.submit(changes) }

  private func records(where condition: String, _ values: [SQLValue]) async throws -> [RegistryRecord] {
    try await BlockingPool.run { try self.file.records(where: condition, values) }
  }
}

/// The blocking side, over one connection.
private struct RegistryFile: Sendable {
  private static let schema: Database.Schema = Database.Schema(
    application: FormatMark.registry,
    statements: [
      "CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL, expiry INTEGER) WITHOUT ROWID",
      "CREATE INDEX expiring ON records (expiry) WHERE expiry IS NOT NULL",
    ])

  let path: String
  let timeout: Duration
  let connection: Monitor<Database?> = Monitor(nil)

  func values(for keys: Set<String>) throws -> [String: Data] {
    try using(creating: false) { database in try database.snapshot { try Self.values(for: keys, in: database) } } ?? [:]
  }

  func commit(_ batch: CommitBatch) throws -> [Bool] {
    let outcomes = try using(creating: true) { database in
      try database.transaction {
        let (outcomes, removed, stored) = try batch.settle(over: Self.values(for: batch.keys.keys, in: database))
        for key in removed { try database.run("DELETE FROM records WHERE key = ?", [.text(key)]) }
        for record in stored {
          let expiry = record.expiry.map { SQLValue.integer($0.milliseconds) } ?? .null
          try database.run(
            "REPLACE INTO records VALUES (?, ?, ?)", [.text(record.key), .blob(Array(record.value)), expiry])
        }
        return outcomes
      }
    }
    guard let outcomes else { throw EnclaveError(.inputOutput, "The registry \(path.printable) could not be made.") }
    return outcomes
  }

  func records(where condition: String, _ values: [SQLValue]) throws -> [RegistryRecord] {
    try using(creating: false) { database in
      // SQLite lets a column hold any type, and one such row must not fail the query. Its checksum finds it out.
      let query = "SELECT key, CAST(value AS BLOB), expiry FROM records WHERE typeof(key) = 'text' AND \(condition)"
      return try database.run(query, values).map { row in
        try RegistryRecord(
          key: row.text(0), value: Data(row.blob(1)), expiry: (try? row.integer(2)).map(Date.init(milliseconds:)))
      }
    } ?? []
  }

  private static func values(for keys: some Sequence<String>, in database: Database) throws -> [String: Data] {
    try keys.reduce(into: [:]) { found, key in
      let rows = try database.run("SELECT CAST(value AS BLOB) FROM records WHERE key = ?", [.text(key)])
      found[key] = try rows.first.map { Data(try $0.blob(0)) }
    }
  }

  /// Nil if there is no registry yet.
  private func using<Value>(creating: Bool, _ body: (Database) throws -> Value) throws -> Value? {
    try connection.withLock { connection in
      if connection == nil,
        let opened = try Database(path: path, schema: Self.schema, creating: creating, timeout: timeout)
      {
        // Whoever made the file beforehand, or restored it, may have left it readable.
        try Files.restrictToOwner(path)
        connection = opened
      }
      return try connection.map(body)
    }
  }
}
