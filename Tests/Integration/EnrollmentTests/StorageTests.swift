import EnclavePostgreSQL
import EnclaveTestSupport
import EnclaveVerifier
import FoundationEssentials
import Testing

/// The cluster that `Scripts/test fleet` starts for these tests.
enum Postgres {
  private static let environment = ProcessInfo.processInfo.environment
  static let isGiven = environment["FLEET_POSTGRES"] != nil

  @discardableResult
  static func sql(_ text: String, at url: String? = nil) throws -> String {
    let words = [environment["FLEET_PSQL"] ?? "psql", "-XqAt", "-c", text, url ?? environment["FLEET_POSTGRES"] ?? ""]
    return String(try run(words).succeeded().text.dropLast())
  }

  /// The URL of an empty schema, or nil with no cluster.
  static func newRegistry() throws -> String? {
    guard let url = environment["FLEET_POSTGRES"] else { return nil }
    let name = "r\(UInt64.random(in: 0 ... .max))"
    try sql("create schema \(name)")
    return "\(url)?options=-csearch_path%3D\(name)&application_name=\(name)"
  }
}

/// What `RegistryStorage` promises, on SQLite or on that cluster.
struct StorageTests {
  private let folder: Scratch
  private let url: String?

  init() throws { (folder, url) = (try Scratch(), try Postgres.newRegistry()) }

  /// Each is as another host's would be.
  private func open() throws -> any RegistryStorage {
    if let url { return try PostgreSQLRegistry(url: url) }
    return try SQLiteRegistry(path: folder.file("registry"))
  }

  private func change(_ key: String, from old: String? = nil, to new: String?, expiry: Double? = nil) -> RegistryChange
  {
    let record = new.map {
      RegistryRecord(key: key, value: Data($0.utf8), expiry: expiry.map(Date.init(timeIntervalSince1970:)))
    }
    return RegistryChange(key: key, expected: old.map { Data($0.utf8) }, replacement: record)
  }

  @Test func aCommitIsWholeOrNothing() async throws {
    let storage = try open()
    #expect(try await storage.value(for: "a") == nil)
    #expect(try await storage.commit([change("a", to: "1"), change("A", to: ""), change("'\"{,}\\", to: "\0")]))
    #expect(try await !storage.commit([change("b", to: "2"), change("a", to: "2")]))
    #expect(try await storage.commit([change("a", from: "1", to: nil), change("b", to: nil)]))
    #expect(try await open().values(for: ["a", "A", "b", "'\"{,}\\"]) == ["A": Data(), "'\"{,}\\": Data([0])])
  }

  @Test func recordsComeInPagesAndByExpiry() async throws {
    for storage in [try open(), MemoryStorage()] {
      let keys = ["p/-", "p/B", "p/_", "p/a", "p0", "P/c"]
      #expect(try await storage.commit(keys.enumerated().map { change($1, to: $1, expiry: $0 < 3 ? Double($0) : nil) }))
      #expect(try await storage.records(withPrefix: "p/", after: "", limit: 2).map(\.key) == ["p/-", "p/B"])
      #expect(try await storage.records(withPrefix: "p/", after: "p/B", limit: 9).map(\.key) == ["p/_", "p/a"])
      let expired = try await storage.records(expiredBy: Date(timeIntervalSince1970: 1), limit: 9)
      #expect(expired.map(\.key).sorted() == ["p/-", "p/B"])
    }
  }

  /// Each writes its own key if the other's is absent, which only a serializable store gets right.
  @Test func ofTwoThatRestOnEachOthersAbsenceOneWins() async throws {
    let hosts = try (0..<3).map { _ in try open() }
    let winners = try await withThrowingTaskGroup(of: Int?.self) { group in
      for racer in 0..<600 {
        let (pair, own) = (racer / 6, racer % 2)
        let changes = [change("\(pair)/\(own)", to: "\(racer)"), change("\(pair)/\(1 - own)", to: nil)]
        group.addTask { try await hosts[racer % 3].commit(changes) ? pair : nil }
      }
      return try await group.reduce(into: [Int]()) { if let pair = $1 { $0.append(pair) } }
    }
    #expect(winners.sorted() == Array(0..<100))
    #expect(try await open().records(withPrefix: "").count == 100)
  }

  @Test(.enabled(if: Postgres.isGiven)) func aPoolKeepsToItsLimitAndOutlivesItsConnections() async throws {
    let url = try #require(url)
    let storage = try PostgreSQLRegistry(url: url, connections: 2)
    let ours = "from pg_stat_activity where application_name = '\(url.split(separator: "=").last ?? "")'"
    for round in 0..<2 {
      try await withThrowingTaskGroup(of: Void.self) { group in
        for key in (0..<50).map({ "\(round)/\($0)" }) {
          let changes = [change(key, to: key)]
          group.addTask {
            let (isStored, found) = (try await storage.commit(changes), try await storage.records(withPrefix: key))
            #expect(isStored && found.contains { $0.key == key })
          }
        }
        try await group.waitForAll()
      }
      #expect(["1", "2"].contains(try Postgres.sql("select count(pg_terminate_backend(pid, 60000)) \(ours)")))
    }
  }
}
