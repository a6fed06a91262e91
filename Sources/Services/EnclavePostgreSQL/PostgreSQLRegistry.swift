// EnclavePostgreSQL: a verifier's registry that several hosts share, through libpq.

import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
@_exported import EnclaveVerifier
import FoundationEssentials

/// A registry in PostgreSQL, which any number of verifiers on any number of hosts may share.
///
/// Make one for each process. Commits that arrive together share one transaction, and none is reported before that is
/// durable. If the connection is lost round a commit, it throws, and does not try again.
public final class PostgreSQLRegistry: RegistryStorage {
  private let timeout: Duration
  private let pool: ConnectionPool
  private let reads: Batcher<[String], [String: Data]>
  private let commits: Batcher<[RegistryChange], Bool>

  /// Does not connect yet. The first write makes two tables, in the first schema of the search path.
  ///
  /// - Parameters:
  ///   - url: As libpq takes it, such as `postgresql://verifier@db.example/bank?sslmode=verify-full`. Its variables
  ///     and its password file fill in the rest. One that holds a password is refused.
  ///   - timeout: How long to wait for the server at each step.
  ///   - connections: How many to keep at most, from 1 to 64.
  public init(url: String, timeout: Duration = .seconds(30), connections: Int = 4) throws {
    guard (1...64).contains(connections) else {
      throw EnclaveError(.invalidArgument, "A pool has from 1 to 64 connections.")
    }
    try Connection.check(url: url)
    let (pool, width) = (ConnectionPool(url: url, limit: connections), max(connections / 3, 1))
    self.pool = pool
    self.timeout = timeout
    reads = Batcher(width: width, timeout: timeout) { batch, deadline in
      try batch.map(pool.lend(until: deadline) { try $0.values(for: Set(batch.joined()), until: deadline) }.only)
    }
    commits = Batcher(width: width, timeout: timeout) { batch, deadline in
      try pool.lend(until: deadline) { try $0.commit(CommitBatch(batch), until: deadline) }
    }
  }

  package static func isURL(_ text: String) -> Bool { text.hasPrefix("postgresql://") || text.hasPrefix("postgres://") }

  /// Whether anything has made the tables.
  package func exists() throws -> Bool {
    let deadline = Deadline(after: timeout)
    return try pool.lend(until: deadline) { try $0.findTables(until: deadline) }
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
      where: "key >= $1::text AND key > $2::text AND key < $3::text ORDER BY key LIMIT $4::bigint",
      [prefix, key, prefix + "\u{7F}"].map { Array($0.utf8) } + [Fields.bytes(of: Int64(max(limit, 0)))])
  }

  /// Up to `limit` of the records whose expiry is at or before `time`.
  public func records(expiredBy time: Date, limit: Int) async throws -> [RegistryRecord] {
    // The order keeps the planner on the index, whatever it guesses of how many there are.
    try await records(
      where: "expiry <= $1::bigint ORDER BY expiry LIMIT $2::bigint",
      [time.milliseconds, Int64(max(limit, 0))].map(Fields.bytes))
  }

  /// Makes all the changes if every key holds what is expected, and says whether it did.
  public func commit(_ changes: [RegistryChange]) async throws -> Bool { try await commits.submit(changes) }

  private func records(where condition: String, _ values: [[UInt8]]) async throws -> [RegistryRecord] {
    let deadline = Deadline(after: timeout)
    return try await BlockingPool.run {
      try self.pool.lend(until: deadline) { try $0.records(where: condition, values, until: deadline) }
    }
  }
}
