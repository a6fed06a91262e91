// EnclaveDatabase: SQLite, for the keychain and the verifier's registry.

internal import CEnclaveSQLite
import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// One connection to a SQLite file of mode 0600, for one thread.
///
/// It uses a rollback journal. A write-ahead log would keep overwritten values, and make a copy of the file alone stale.
package final class Database {
  package struct Schema: Sendable {
    /// SQLite's `application_id`, which tells our file from any other database.
    let application: Int32
    /// What makes version 1, which every new file starts at.
    let statements: [String]
    /// What makes each later version of the one before.
    let migrations: [[String]]

    package init(application: Int32, statements: [String], migrations: [[String]] = []) {
      self.application = application
      self.statements = statements
      self.migrations = migrations
    }
  }

  private let sqlite: EnclaveSQLite
  private let path: String
  private let schema: Schema
  private var connection: OpaquePointer?
  private var isInTransaction: Bool = false

  /// Returns nil if there definitely is no database yet, unless `creating`.
  package init?(path: String, schema: Schema, creating: Bool, timeout: Duration) throws {
    guard let sqlite = enclave_sqlite()?.pointee, sqlite.libversion_number() >= 3_035_000 else {
      throw EnclaveError(
        .unavailable, "SQLite 3.35 or later is not installed.", hint: "On Debian: sudo apt install libsqlite3-0.")
    }
    self.sqlite = sqlite
    self.path = path
    self.schema = schema
    if try !Files.exists(path) {
      guard creating else { return nil }
      try Files.createDirectory(Files.parent(of: path))
      // SQLite would make it readable by everyone. Closing any descriptor of it would drop this process's locks on it.
      if mknod(path, S_IFREG | 0o600, 0) != 0, errno != EEXIST { throw EnclaveError.system(errno, "make \(path)") }
    }
    guard Files.status(of: path)?.isRegularFile == true else {
      throw EnclaveError(.inputOutput, "The database \(path.printable) is not a file that can be read.")
    }
    try check(sqlite.open_v2(path, &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nil))
    _ = sqlite.busy_timeout(connection, Int32(min(max(timeout, .zero), .seconds(86_400)) / .milliseconds(1)))
    for setting in ["synchronous = EXTRA", "secure_delete = ON", "foreign_keys = ON", "trusted_schema = OFF"] {
      try run("PRAGMA \(setting)")
    }
    if try isBlank() {
      guard creating else { return nil }
      try transaction {
        guard try isBlank() else { return }
        let stamps = ["PRAGMA application_id = \(schema.application)", "PRAGMA user_version = 1"]
        for statement in schema.statements + stamps { try run(statement) }
      }
    }
  }

  deinit { _ = sqlite.close_v2(connection) }

  /// Runs one statement, with `values` in the places of its question marks.
  @discardableResult
  package func run(_ sql: String, _ values: [SQLValue] = []) throws -> [Row] {
    var rows: [Row] = []
    try scan(sql, values) { row in
      rows.append(row)
      return true
    }
    return rows
  }

  /// As `run`, but hands over one row at a time, for as long as `visit` returns true.
  package func scan(_ sql: String, _ values: [SQLValue] = [], visit: (Row) throws -> Bool) throws {
    var statement: OpaquePointer?
    defer { _ = sqlite.finalize(statement) }
    try check(sqlite.prepare_v2(connection, sql, -1, &statement, nil))
    for (place, value) in zip(Int32(1)..., values) { try check(bind(value, at: place, of: statement)) }
    while true {
      let result = sqlite.step(statement)
      if result == SQLITE_DONE { return }
      if result != SQLITE_ROW { throw failure(result) }
      guard try visit(Row(values: (0..<sqlite.column_count(statement)).map { read($0, of: statement) })) else { return }
    }
  }

  /// Another process may raise it at any time, so it holds only within a transaction or a snapshot.
  package func version() throws -> Int {
    let version = try run("PRAGMA user_version").first?.integer(0) ?? 0
    try requireKnown(version)
    return Int(version)
  }

  /// Inside a transaction, with which it happens whole or not at all. A file that is there already is left alone.
  package func migrate(to wanted: Int) throws {
    let present = try version()
    guard present < wanted else { return }
    for statement in schema.migrations.prefix(wanted - 1).dropFirst(max(present - 1, 0)).joined() { try run(statement) }
    try run("PRAGMA user_version = \(wanted)")
  }

  /// Makes all of `body`'s changes, on the disk, or none. Writers take turns.
  package func transaction<Value>(_ body: () throws -> Value) throws -> Value { try within("BEGIN IMMEDIATE", body) }

  /// Lets several reads see one state of the database.
  package func snapshot<Value>(_ body: () throws -> Value) throws -> Value {
    try isInTransaction ? body() : within("BEGIN", body)
  }

  private func within<Value>(_ begin: String, _ body: () throws -> Value) throws -> Value {
    try run(begin)
    isInTransaction = true
    defer { isInTransaction = false }
    do {
      let value = try body()
      try run("COMMIT")
      return value
    } catch {
      _ = try? run("ROLLBACK")
      throw error
    }
  }

  /// Whether the file has no schema yet. Throws if it has another than ours.
  private func isBlank() throws -> Bool {
    // One statement, so that a racing creation is seen whole or not at all.
    let sql = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    let found = try run(sql).flatMap { row in try (0..<3).map(row.integer) }
    if found == [0, 0, 0] { return true }
    guard found.first == Int64(schema.application), let version = found.dropFirst().first, version > 0 else {
      throw EnclaveError(
        .malformedInput, "The file \(path.printable) is some other database.", hint: "Move it out of the way.")
    }
    try requireKnown(version)
    return false
  }

  private func requireKnown(_ version: Int64) throws {
    let latest = schema.migrations.count + 1
    guard version <= latest else {
      throw EnclaveError(
        .newerFormat,
        "The database \(path.printable) has format version \(version), and this release reads up to \(latest).",
        hint: "Upgrade to use it.")
    }
  }

  private func check(_ result: Int32) throws { if result != SQLITE_OK { throw failure(result) } }

  private func failure(_ result: Int32) -> EnclaveError {
    // SQLite calls a file corrupt when a read fails with EIO, and a backup put in its place would lose what is newer.
    var code: Int32 = 0
    if result & 0xFF == SQLITE_CORRUPT { _ = sqlite.file_control(connection, nil, SQLITE_FCNTL_LAST_ERRNO, &code) }
    guard code == 0 else { return EnclaveError.system(code, "read \(path)") }
    let cause = "\(path.printable): \((sqlite.errmsg(connection).map { String(cString: $0) } ?? "").printable)."
    switch result & 0xFF {
    case SQLITE_BUSY, SQLITE_LOCKED:
      return EnclaveError(.timedOut, "Another program is holding \(cause)", hint: "Try again, with a longer timeout.")
    case SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR, SQLITE_CONSTRAINT, SQLITE_TOOBIG:
      return EnclaveError(.malformedInput, "There is damage in \(cause)", hint: "Restore it from a backup.")
    default:
      return EnclaveError(
        .inputOutput, "Could not use \(cause)", hint: "Check the disk's free space and the file's permissions.")
    }
  }

  private func bind(_ value: SQLValue, at place: Int32, of statement: OpaquePointer?) -> Int32 {
    switch value {
    case .null: sqlite.bind_null(statement, place)
    case .integer(let number): sqlite.bind_int64(statement, place, number)
    case .text(let text):
      sqlite.bind_text(statement, place, text, Int32(clamping: text.utf8.count), enclave_sqlite_copy())
    case .blob(let bytes) where bytes.isEmpty: sqlite.bind_zeroblob(statement, place, 0)
    case .blob(let bytes): sqlite.bind_blob64(statement, place, bytes, UInt64(bytes.count), enclave_sqlite_copy())
    }
  }

  private func read(_ column: Int32, of statement: OpaquePointer?) -> SQLValue {
    func bytes() -> UnsafeRawBufferPointer {
      let start = sqlite.column_blob(statement, column)
      return UnsafeRawBufferPointer(
        start: start, count: start == nil ? 0 : Int(sqlite.column_bytes(statement, column)))
    }
    switch sqlite.column_type(statement, column) {
    case SQLITE_INTEGER: return .integer(sqlite.column_int64(statement, column))
    case SQLITE_TEXT: return .text(String(decoding: bytes(), as: UTF8.self))
    case SQLITE_BLOB: return .blob(Array(bytes()))
    default: return .null
    }
  }
}

/// A value that is bound to a statement or read from a row. It is never part of the SQL's text.
package enum SQLValue: Equatable, Sendable {
  case null
  case integer(Int64)
  case text(String)
  case blob([UInt8])
}

/// One result. SQLite lets any column hold any type, so a value of the wrong one is damage.
package struct Row: Sendable {
  let values: [SQLValue]

  package func isNull(_ column: Int) -> Bool { values.dropFirst(column).first ?? .null == .null }

  package func integer(_ column: Int) throws -> Int64 {
    guard case .integer(let value)? = values.dropFirst(column).first else { throw Self.wrongType }
    return value
  }

  package func text(_ column: Int) throws -> String {
    guard case .text(let value)? = values.dropFirst(column).first else { throw Self.wrongType }
    return value
  }

  package func blob(_ column: Int) throws -> [UInt8] {
    guard case .blob(let value)? = values.dropFirst(column).first else { throw Self.wrongType }
    return value
  }

  private static let wrongType: EnclaveError = EnclaveError(
    .malformedInput, "The database is damaged: a value has the wrong type.", hint: "Restore it from a backup.")
}
