import EnclaveCoding
import EnclaveDatabase
import EnclaveSystem
import FoundationEssentials

/// A registry in one SQLite file, which any number of tasks and processes may share.
public final class SQLiteRegistry: RegistryStorage {
  private static let schema: Database.Schema = Database.Schema(
    application: FormatMark.registry,
    statements: [
      "CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL, expiry INTEGER) WITHOUT ROWID",
      "CREATE INDEX expiring ON records (expiry) WHERE expiry IS NOT NULL",
    ])

  private let path: String
  private let timeout: Duration
  private let connection: Monitor<Database?> = Monitor(nil)

  /// Touches nothing yet. The first write makes the file, with mode 0600.
  ///
  /// - Parameters:
  ///   - path: The file, on a local disk.
  ///   - timeout: How long to wait for another process that is writing.
  public init(path: String, timeout: Duration = .seconds(30)) throws {
    self.path = try Files.absolute(path)
    self.timeout = timeout
  }

  /// The value under `key`, or nil if there is none.
  public func value(for key: String) async throws -> Data? {
    try await using(creating: false) { try Self.value(for: key, in: $0) } ?? nil
  }

  /// The records whose keys start with `prefix`.
  public func records(withPrefix prefix: String) async throws -> [RegistryRecord] {
    try await records(where: "key >= ? AND key < ?", [.text(prefix), .text(prefix + "\u{7F}")])
  }

  /// Up to `limit` of the records whose expiry is at or before `time`.
  public func records(expiredBy time: Date, limit: Int) async throws -> [RegistryRecord] {
    try await records(where: "expiry <= ? LIMIT ?", [.integer(time.milliseconds), .integer(Int64(limit))])
  }

  /// Makes all the changes if every key holds what is expected, and says whether it did.
  public func commit(_ changes: [RegistryChange]) async throws -> Bool {
    try await using(creating: true) { database in
      try database.transaction {
        guard try changes.allSatisfy({ try Self.value(for: $0.key, in: database) == $0.expected }) else { return false }
        for change in changes where change.replacement?.value != change.expected {
          guard let record = change.replacement else {
            try database.run("DELETE FROM records WHERE key = ?", [.text(change.key)])
            continue
          }
          let expiry = record.expiry.map { SQLValue.integer($0.milliseconds) } ?? .null
          try database.run(
            "REPLACE INTO records VALUES (?, ?, ?)", [.text(change.key), .blob(Array(record.value)), expiry])
        }
        return true
      }
    } ?? false
  }

  private static func value(for key: String, in database: Database) throws -> Data? {
    try database.run("SELECT CAST(value AS BLOB) FROM records WHERE key = ?", [.text(key)]).first.map {
      Data(try $0.blob(0))
    }
  }

  private func records(where condition: String, _ values: [SQLValue]) async throws -> [RegistryRecord] {
    try await using(creating: false) { database in
      // SQLite lets a column hold any type, and one such row must not fail the query. Its checksum finds it out.
      let query = "SELECT key, CAST(value AS BLOB), expiry FROM records WHERE typeof(key) = 'text' AND \(condition)"
      return try database.run(query, values).map { row in
        try RegistryRecord(
          key: row.text(0), value: Data(row.blob(1)), expiry: (try? row.integer(2)).map(Date.init(milliseconds:)))
      }
    } ?? []
  }

  /// Nil if there is no registry yet.
  private func using<Value: Sendable>(creating: Bool, _ body: @escaping @Sendable (Database) throws -> Value)
    async throws -> Value?
  {
    try await BlockingPool.run {
      try self.connection.withLock { connection in
        if connection == nil,
          let opened = try Database(path: self.path, schema: Self.schema, creating: creating, timeout: self.timeout)
        {
          // Whoever made the file beforehand, or restored it, may have left it readable.
          try Files.restrictToOwner(self.path)
          connection = opened
        }
        return try connection.map(body)
      }
    }
  }
}
