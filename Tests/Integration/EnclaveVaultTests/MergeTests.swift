import EnclaveTestSupport
import EnclaveVault
import Foundation
import Testing

/// Two machines work apart, and then a third and a fourth receive their files in each order.
struct MergeTests {
  let (left, right): (Replica, Replica)

  init() throws {
    left = try Replica.withVault()
    right = try left.copy()
  }

  @discardableResult
  private func expectMerged(_ passphrase: String, _ expected: [String: [String]]) throws -> Replica {
    let (one, other) = (try left.copy(), try right.copy())
    try one.receive(from: right)
    try other.receive(from: left)
    #expect(try one.files() == other.files())
    for replica in [one, other] {
      #expect(try replica.state(passphrase) == expected)
      #expect(try replica.vault(passphrase).blocking.list().problems == [])
    }
    #expect(try one.vault(passphrase).blocking.history(of: "a") == other.vault(passphrase).blocking.history(of: "a"))
    return one
  }

  @Test func editsOfDifferentNotes() throws {
    try left.put("left", "a", "one")
    try right.put("right", "b", "one")
    try expectMerged("one", ["a": ["left"], "b": ["right"]])
  }

  @Test func editsOfOneNoteConflictUntilTheNextPut() throws {
    let revisions = try [left.put("left", "a", "one"), right.put("right", "a", "one")]
    let merged = try expectMerged("one", ["a": ["left", "right"], "b": ["first b"]])
    for revision in revisions { expectError(.conflict, revision.id) { try merged.get("a", "one") } }
    #expect(try Set(merged.put("both", "a", "one").parents) == Set(revisions.map(\.id)))
    #expect(try merged.get("a", "one") == "both")
    let history = try merged.vault("one").blocking.history(of: "a")
    #expect(try history.map { try merged.get("a", "one", revision: $0.id) } == ["both", "right", "left", "first a"])
  }

  @Test func oneNameCreatedTwiceInTwoUnicodeForms() throws {
    try left.put("left", "caf\u{E9}", "one")
    try right.put("right", "cafe\u{301}", "one")
    try expectMerged("one", ["a": ["first a"], "b": ["first b"], "caf\u{E9}": ["left", "right"]])
  }

  @Test func aDeleteAgainstAnEditIsAConflictAndAgainstADeleteIsNot() throws {
    for name in ["a", "b"] { try left.vault("one").blocking.delete(name) }
    try right.put("right", "a", "one")
    try right.vault("one").blocking.delete("b")
    let merged = try expectMerged("one", ["a": ["(deleted)", "right"]])
    expectError(.conflict, "a deletion") { try merged.get("a", "one") }
    expectError(.notFound, "deleted") { try merged.get("b", "one") }
  }

  @Test func aBaseTurnsAnEditThatArrivedMeanwhileIntoAConflict() throws {
    let base = try left.vault("one").blocking.history(of: "a").map(\.id)
    try right.put("right", "a", "one")
    try left.receive(from: right)
    try left.vault("one").blocking.put(Data("left".utf8), as: "a", base: base)
    try expectMerged("one", ["a": ["left", "right"], "b": ["first b"]])
  }

  @Test func aPassphraseChangeAgainstAnEdit() throws {
    try left.change("one", to: "two")
    try right.put("right", "a", "one")
    try expectMerged("two", ["a": ["right"], "b": ["first b"]])
  }

  @Test func twoPassphraseChangesForkUntilTheyAreJoined() throws {
    for (replica, name) in [(left, "left"), (right, "right")] {
      try replica.change("one", to: name)
      try replica.put(name, "a", name)
    }
    try left.receive(from: right)
    let side = try left.vault("right").blocking.list()
    #expect(side.isForked && side.problems.map { $0.message.contains("another of the vault's passphrases") } == [true])
    #expect(try left.state("left", "right") == ["a": ["left", "right"], "b": ["first b"]])
    expectError(.conflict, "two places") { try left.vault("left", "right").blocking.migrate() }
    expectError(.authenticationRequired, "the other one") { try left.change("left", to: "joined") }
    try left.change("left", "right", to: "joined")
    let merged = try expectMerged("joined", ["a": ["left", "right"], "b": ["first b"]])
    #expect(try !merged.vault("joined").blocking.list().isForked)
  }

  @Test func aMigrationAgainstAnEditUnderTheOldPassphrase() throws {
    try left.change("one", to: "two")
    try left.change("two", to: "three")
    #expect(try left.vault("three").blocking.migrate() == 2)
    try right.put("right", "a", "one")
    let merged = try expectMerged("three", ["a": ["right"], "b": ["first b"]])
    #expect(try !merged.vault("three").blocking.list().isForked)
    #expect(try merged.vault("three").blocking.migrate() == 1)
    #expect(try merged.files().count == 4)
  }

  @Test func twoMigrations() throws {
    try left.vault("one").blocking.delete("b")
    try left.change("one", to: "two")
    try right.receive(from: left)
    for replica in [left, right] { #expect(try replica.vault("two").blocking.migrate() == 3) }
    let merged = try expectMerged("two", ["a": ["first a"]])
    #expect(try merged.vault("two").blocking.history(of: "b").map(\.isDeletion) == [true, false])
  }
}
