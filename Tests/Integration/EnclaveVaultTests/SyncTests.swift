import EnclaveSystem
import EnclaveTestSupport
import EnclaveVault
import Foundation
import Testing

/// Files that are lost, copied, pruned or moved while the vault is in use.
struct VaultSyncTests {
  let replica: Replica

  init() throws { replica = try Replica.withVault() }

  private func put(_ text: String) throws -> (id: String, file: String) {
    var id = ""
    let file = try #require(replica.added { id = try replica.put(text, "a", "one").id }.first)
    return (id, file)
  }

  private func shell(_ line: String) throws { _ = try run(["bash", "-ec", line], directory: replica.path).succeeded() }

  private func warnings(_ passphrase: String, of body: (Vault.Blocking) throws -> Void) throws -> [String] {
    let seen = Monitor<[String]>([])
    var vault = replica.vault(passphrase)
    vault.onWarning = { warning in seen.withLock { $0.append(warning.message) } }
    try body(vault.blocking)
    return seen.withLock { $0 }
  }

  @Test func readsDuringAMigrationGiveTheNewestRevision() async throws {
    for index in 0..<30 { try replica.put("\(index)", "a", "one") }
    for (old, new) in [("one", "two"), ("two", "one"), ("one", "two")] {
      try replica.change(old, to: new)
      let (vault, isDone) = (replica.vault(new), Monitor(false))
      let migration = Task {
        defer { isDone.withLock { $0 = true } }
        return try await vault.migrate()
      }
      repeat {
        #expect(try await vault.get("a") == Data("29".utf8))
        #expect(try await vault.history(of: "a").count == 31)
        let listing = try await vault.list()
        #expect(listing.notes.map(\.current.count) == [1, 1] && listing.problems.isEmpty)
        #expect(try await vault.put(Data("b".utf8), as: "b").parents.count == 1)
      } while !isDone.withLock({ $0 })
      _ = try await migration.value
    }
  }

  @Test func aBaseGivesUpALostRevisionAndNoOlderOnePassesForTheNewest() throws {
    let (lost, head) = (try put("second"), try put("third"))
    try shell("mv \(lost.file) ../lost")
    expectError(.malformedInput, head.id) { try replica.get("a", "one") }
    try replica.vault("one").blocking.put(Data("fourth".utf8), as: "a", base: [head.id])
    // Nothing shows any more that the first revision was replaced.
    #expect(try replica.state("one")["a"] == ["first a", "fourth"])
    try replica.put("fifth", "a", "one")
    #expect(try replica.get("a", "one") == "fifth")
    try shell("mv ../lost \(lost.file)")
    #expect(try replica.get("a", "one") == "fifth")
    #expect(try replica.vault("one").blocking.history(of: "a").count == 5)
  }

  @Test func aDamagedOldRevisionIsNamedAndBlocksNothing() throws {
    let old = try put(String(repeating: "x", count: 100_000))
    _ = try put("third")
    try replica.tamper(old.file, renaming: false) { $0.removeLast(10) }
    let said = try warnings("one") { vault in _ = try vault.get("a") }
    #expect(said.map { $0.contains(old.file) } == [true])
    #expect(try replica.get("a", "one") == "third")
  }

  @Test(arguments: [
    #"mv "$f" "${f%.*}.sync-conflict-20260101-120000-ABCDEFG.revision""#,
    #"d="${f%/*} (conflicted copy 2026-01-01)"; mkdir "$d"; mv "$f" "$d""#,
    #"mv "$f" "$f.conflict1""#,
    #"d="notes (1)/${f#*/}"; mkdir -p "${d%/*}"; mv "$f" "$d""#,
  ])
  func anEditThatIsOnlyInAConflictCopyIsReadAndMigrated(move: String) throws {
    try shell("f=\(try put("second").file); \(move)")
    #expect(try replica.get("a", "one") == "second")
    try replica.change("one", to: "two")
    #expect(try warnings("two") { try $0.migrate() } == [])
    #expect(try replica.get("a", "two") == "second")
    #expect(try replica.files().count == 4)
  }

  @Test func aDamagedCopyOfTheNewestRevisionLetsNoOlderOnePassForIt() throws {
    let newest = try put(String(repeating: "x", count: 100_000)).file
    try shell(#"f=\#(newest); head -c 50000 "$f" >"${f%.*} (conflicted copy).revision"; rm "$f""#)
    expectError(.malformedInput, "conflicted copy") { try replica.get("a", "one") }
  }

  @Test func pruningSparesAPersonsBackupsAndWhatALineEndReplaced() throws {
    let full = try put("second")
    _ = try put("\n")
    try shell("cp -r notes notes.bak; cp -r notes .kept; ln -s .kept 'notes (1)'")
    let backups = try replica.files().filter { $0.hasPrefix("notes.bak") || $0.hasPrefix(".kept") }
    let said = try warnings("one") { try $0.prune(olderThan: .zero) }
    #expect(said.map { $0.contains("notes.bak") } == [false, true])
    #expect(try backups.count == 8 && Set(replica.files()).isSuperset(of: backups))
    #expect(try replica.get("a", "one", revision: full.id) == "second")
  }

  @Test func aMigrationRemovesSpareCopiesAndNamesTheRest() throws {
    let only = try put("second").file
    try shell("mv \(only) \(only).bak; mkdir .stversions; cp -r notes records .stversions")
    try shell(#"for f in records/*.record notes/*/*.revision; do cp "$f" "${f%.*} (conflicted copy).${f##*.}"; done"#)
    try replica.change("one", to: "two")
    let said = try warnings("two") { try $0.migrate() }
    #expect(said.map { $0.contains("\(only).bak") } == [true, false])
    #expect(said.last?.contains(".stversions, which holds 4") == true)
    #expect(try replica.files().filter { !$0.hasPrefix(".stversions") }.count == 4)
    #expect(try replica.files(".bak").contains("\(only).bak"))
  }

  @Test func pruningMergesWithAMachineThatWasAway() throws {
    let away = try replica.copy()
    let second = try put("second")
    _ = try put("third")
    let vault = replica.vault("one").blocking
    #expect(try vault.prune() == 0)
    var count = 0
    let mark = try #require(replica.added { count = try vault.prune(olderThan: .zero) }.first)
    #expect(count == 2)
    expectError(.notFound, "pruned") { try replica.get("a", "one", revision: second.id) }

    let behind = try away.copy()
    try shell("cp \(mark) '\(behind.path)/\(mark)'")
    expectError(.malformedInput, "lacks its revision") { try behind.get("a", "one") }

    try away.put("away", "a", "one")
    try replica.receive(from: away)
    #expect(try replica.state("one") == ["a": ["away", "third"], "b": ["first b"]])
    #expect(try vault.prune(olderThan: .zero) == 1)
    try replica.change("one", to: "two")
    try replica.vault("two").blocking.migrate()
    #expect(try replica.state("two") == ["a": ["away", "third"], "b": ["first b"]])
    #expect(try replica.vault("two").blocking.list().problems == [])
  }

  @Test func pruningSparesANoteWhoseNewestDoesNotOpenAndDoesTheRest() throws {
    let head = try put(String(repeating: "x", count: 100_000))
    try replica.put("second b", "b", "one")
    try replica.tamper(head.file, renaming: false) { $0[50_000] ^= 1 }
    let vault = replica.vault("one").blocking
    expectError(.malformedInput, head.file) { try vault.prune(olderThan: .zero) }
    #expect(try ["a", "b"].map { try vault.history(of: $0).count } == [2, 1])
  }

  @Test func anEmptiedNoteIsWarnedOfAndPruningKeepsWhatItHeld() throws {
    let full = try put("second")
    #expect(try warnings("one") { try $0.put(Data(), as: "a") }.map { $0.contains(full.id) } == [true])
    #expect(try replica.vault("one").blocking.prune("a", olderThan: .zero) == 1)
    #expect(try replica.get("a", "one", revision: full.id) == "second")
  }
}
