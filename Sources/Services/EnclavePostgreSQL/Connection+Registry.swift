import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import EnclaveVerifier
import FoundationEssentials

// The registry's tables and statements. docs/reference/formats.md describes them.
extension Connection {
  private static let version: Int64 = 1
  private static let schema: String = """
    CREATE TABLE enclave_format (version bigint NOT NULL);
    INSERT INTO enclave_format VALUES (\(version));
    CREATE TABLE enclave_records (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL, expiry bigint);
    CREATE INDEX enclave_expiring ON enclave_records (expiry) WHERE expiry IS NOT NULL
    """
  // Not `to_regclass`, which may answer from a cache that has not yet heard of another's new table.
  private static let search: String = """
    SELECT relname::text, has_schema_privilege(relnamespace, 'USAGE')
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname IN ('enclave_format', 'enclave_records') AND (nspname = ANY(current_schemas(false))
      OR nspname = ANY(regexp_split_to_array(replace(current_setting('search_path'), '$user', current_user), '[", ]+')))
    """
  private static let write: String = """
    WITH removed AS (DELETE FROM enclave_records WHERE key = ANY($1::text[]))
    INSERT INTO enclave_records SELECT * FROM unnest($2::text[], $3::bytea[], $4::bigint[])
    ON CONFLICT (key) DO UPDATE SET value = excluded.value, expiry = excluded.expiry
    """
  /// The server's table of locks has room for 64 a connection, on average. Past this, one lock covers all the keys.
  private static let mostLocks: Int = 128
  private static let damaged: EnclaveError = EnclaveError(
    .malformedInput, "The registry's tables are damaged, or are another program's.", hint: "Use another schema.")

  /// Whether there is a registry. Throws if it is a later release's.
  func findTables(until deadline: Deadline) throws -> Bool {
    if hasTables { return true }
    let tables = try run(Self.search, until: deadline)
    guard !tables.isEmpty else { return false }
    guard tables.contains(where: { $0.last == [1] }) else {
      throw EnclaveError(.unavailable, "This role may not use the registry's schema.", hint: "Grant it USAGE there.")
    }
    guard Set(tables.map(\.first)).count == 2 else { throw Self.damaged }
    let rows = try run("SELECT version::bigint FROM enclave_format", until: deadline)
    guard rows.count == 1, let bytes = rows.first?.first ?? nil, case let found = Fields.signed(bytes[...]), found > 0
    else { throw Self.damaged }
    guard found <= Self.version else {
      throw EnclaveError(
        .newerFormat, "The registry has format version \(found), and this release reads up to \(Self.version).",
        hint: "Upgrade to use it.")
    }
    hasTables = true
    return true
  }

  func records(where condition: String, _ values: [[UInt8]], until deadline: Deadline) throws -> [RegistryRecord] {
    guard try findTables(until: deadline) else { return [] }
    let rows = try run("SELECT key, value, expiry FROM enclave_records WHERE \(condition)", values, until: deadline)
    return try rows.map { row in
      guard row.count == 3, let key = row[0], let value = row[1] else { throw Self.damaged }
      let expiry = row[2].map { Date(milliseconds: Fields.signed($0[...])) }
      return RegistryRecord(key: String(decoding: key, as: UTF8.self), value: Data(value), expiry: expiry)
    }
  }

  func values(for keys: some Collection<String>, until deadline: Deadline) throws -> [String: Data] {
    let found = try records(where: "key = ANY($1::text[])", [SQLArray.texts(keys)], until: deadline)
    return Dictionary(found.map { ($0.key, $0.value) }, uniquingKeysWith: { first, _ in first })
  }

  /// Locks every key, whether or not it has a row, and only then reads. So no other commit can come in between.
  func commit(_ batch: CommitBatch, until deadline: Deadline) throws -> [Bool] {
    if try !findTables(until: deadline) {
      try begin(locking: nil, until: deadline)
      if try !findTables(until: deadline) { try run(script: Self.schema, until: deadline) }
      try run(script: "COMMIT", until: deadline)
    }
    let keys = batch.keys
    try begin(locking: keys.count <= Self.mostLocks ? keys : nil, until: deadline)
    let (outcomes, removed, stored) = try batch.settle(over: values(for: keys.keys, until: deadline))
    let columns = [
      SQLArray.texts(removed), SQLArray.texts(stored.map(\.key)), SQLArray.blobs(stored.map(\.value)),
      SQLArray.integers(stored.map(\.expiry?.milliseconds)),
    ]
    try run(Self.write, columns, until: deadline)
    isCommitting = true
    do { try run(script: "COMMIT", until: deadline) } catch let error as EnclaveError {
      throw EnclaveError(
        error.code, "\(error.message) It is not known whether the change was stored, so nothing is accepted.",
        hint: error.hint)
    }
    isCommitting = false
    return outcomes
  }

  /// Each key comes with whether it will be written. With nil, the whole registry is locked.
  private func begin(locking keys: [String: Bool]?, until deadline: Deadline) throws {
    // Lock 0 stands for the whole registry.
    var isExclusive: [Int32: Bool] = [0: keys == nil]
    for (key, isWritten) in keys ?? [:] {
      let number = try HashAlgorithm.sha256.hash(Array(key.utf8)).prefix(4).reduce(Int32(0)) { $0 << 8 | Int32($1) }
      isExclusive[number] = isWritten || isExclusive[number] == true
    }
    // Everyone takes them in one order, so none can deadlock.
    let locks = isExclusive.sorted { UInt32(bitPattern: $0.key) < UInt32(bitPattern: $1.key) }
    let (numbers, modes) = (locks.map { String($0.key) }, locks.map { $0.value ? "t" : "f" })
    // A verifier that is cut off must not hold its locks for long, and no setting may let a commit be lost.
    let patience = Int64(min(deadline.remaining, .seconds(3600)) / .milliseconds(1)) + 1000
    let script = """
      BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL idle_in_transaction_session_timeout = \(patience);
      SET LOCAL lock_timeout = \(patience);
      SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
      SELECT count(CASE WHEN exclusive THEN pg_advisory_xact_lock(\(FormatMark.registry), number)
        ELSE pg_advisory_xact_lock_shared(\(FormatMark.registry), number) END)
      FROM unnest('{\(numbers.joined(separator: ","))}'::integer[], '{\(modes.joined(separator: ","))}'::boolean[])
        AS locks (number, exclusive)
      """
    try run(script: script, until: deadline)
  }
}

/// PostgreSQL's binary form of an array of one dimension.
private enum SQLArray {
  static func texts(_ texts: some Collection<String>) -> [UInt8] { encode(texts.map(\.utf8), type: 25) }

  static func blobs(_ blobs: [Data]) -> [UInt8] { encode(blobs, type: 17) }

  static func integers(_ numbers: [Int64?]) -> [UInt8] { encode(numbers.map { $0.map(Fields.bytes) }, type: 20) }

  private static func encode<Element: Collection<UInt8>>(_ elements: [Element?], type: Int32) -> [UInt8] {
    // The dimensions, whether there may be nulls, the elements' type, their count, and the first index.
    var bytes = [1, 1, type, Int32(clamping: elements.count), 1].flatMap(Fields.bytes)
    for element in elements {
      bytes += Fields.bytes(of: element.map { Int32(clamping: $0.count) } ?? -1)
      if let element { bytes += element }
    }
    return bytes
  }
}
