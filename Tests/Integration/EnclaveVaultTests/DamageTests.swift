import EnclaveTestSupport
import EnclaveVault
import Foundation
import Testing

struct VaultDamageTests {
  let replica: Replica

  init() throws { replica = try Replica.withVault() }

  private func newRevision(_ text: String = "second a") throws -> String {
    try #require(replica.added { try replica.put(text, "a", "one") }.first)
  }

  /// "a" is refused and named, "b" still works, and a migration removes nothing.
  private func expectOnlyAIsRefused(_ code: EnclaveError.Code, naming words: String) throws {
    expectError(code, words) { try replica.get("a", "one") }
    expectError(code, words) { try replica.put("third a", "a", "one") }
    #expect(try replica.get("b", "one") == "first b")
    let listing = try replica.vault("one").blocking.list()
    #expect(listing.notes.map(\.isIncomplete) == [true, false])
    #expect(listing.problems.map { $0.message.contains(words) } == [true])
  }

  @Test(arguments: [10, 100_000]) func aHalfCopiedFileIsNamedAndStopsAMigration(length: Int) throws {
    let file = try newRevision(String(repeating: "x", count: length))
    try replica.tamper(file, renaming: false) { $0 = $0.prefix($0.count / 2) }
    try expectOnlyAIsRefused(.malformedInput, naming: file)
    try replica.change("one", to: "two")
    let before = try replica.files()
    expectError(.malformedInput, "Nothing old was removed") { try replica.vault("two").blocking.migrate() }
    #expect(try Set(replica.files()).isSuperset(of: before))
  }

  @Test func aMissingParentIsNamedAndTheRevisionStillReads() throws {
    let (file, middle) = (try newRevision(), try replica.vault("one").blocking.history(of: "a")[0])
    let last = try replica.put("third a", "a", "one")
    try FileManager.default.removeItem(atPath: "\(replica.path)/\(file)")
    try expectOnlyAIsRefused(.malformedInput, naming: middle.id)
    #expect(try replica.get("a", "one", revision: last.id) == "third a")
  }

  @Test func aNewerFormatIsRefusedByNameAndLeftAlone() throws {
    try replica.tamper(newRevision(), renaming: true) { $0["enclave-vault-revision\0".utf8.count] = 3 }
    let before = try replica.files()
    try expectOnlyAIsRefused(.newerFormat, naming: "format version 3")
    #expect(try replica.files() == before)
  }

  @Test func everyChangedByteOfARevisionIsRefusedEvenUnderAFittingName() throws {
    let file = try newRevision()
    let (whole, folder) = (
      try replica.scratch.read("vault/\(file)"), URL(filePath: "\(replica.path)/\(file)").deletingLastPathComponent()
    )
    try FileManager.default.removeItem(atPath: "\(replica.path)/\(file)")
    for index in whole.indices {
      var changed = whole
      changed[index] ^= 1 << (index % 8)
      let url = folder.appending(path: try HashAlgorithm.sha256.hash(changed).hex + ".revision")
      try changed.write(to: url)
      #expect(throws: EnclaveError.self, "byte \(index)") { try replica.get("a", "one") }
      try FileManager.default.removeItem(at: url)
    }
  }

  @Test func aRevisionSwappedInFromAnotherNoteIsRefused() throws {
    let folder = String(try newRevision().prefix("notes/".count + 64))
    let other = try #require(replica.files(".revision").first { !$0.hasPrefix(folder) })
    _ = try run(["cp", other, folder], directory: replica.path).succeeded()
    try expectOnlyAIsRefused(.verificationFailed, naming: "moved there")
  }

  @Test func aNoteAheadOfItsRecordAndStrayFilesHideNothing() throws {
    let other = try replica.copy()
    try other.change("one", to: "two")
    let ahead = try #require(other.added { try other.put("new", "c", "two") }.first)
    _ = try run(strictShell(part("strays.sh", other.path)), directory: replica.path).succeeded()
    let listing = try replica.vault("one").blocking.list()
    #expect(listing.notes.map(\.name) == ["a", "b"])
    #expect(listing.problems.map { $0.message.contains(ahead) && $0.message.contains("has not arrived") } == [true])
    try replica.receive(from: other)
    #expect(try replica.get("c", "two") == "new")
  }

  @Test func nothingIsWrittenWhileARecordIsHalfCopied() throws {
    let record = try #require(replica.added { try replica.change("one", to: "two") }.first)
    try replica.tamper(record, renaming: false) { $0.removeLast() }
    #expect(try replica.get("a", "one") == "first a")
    expectError(.malformedInput, record) { try replica.put("second a", "a", "one") }
  }

  @Test func aChangedRecordDoesNotOpenAndCannotAskForEndlessMemory() throws {
    try replica.tamper(#require(replica.files(".record").first), renaming: true) {
      $0.replace(Data("number".utf8), with: Data("colour".utf8))
    }
    expectError(.authenticationFailed, "wrong") { try replica.get("a", "one") }
    try replica.tamper(#require(replica.files(".record").first), renaming: true) {
      $0.replace(Data([4, 0, 4, 0, 0, 0, 4]), with: Data([4, 0, 4, 0, 0, 0, 40]))
    }
    expectError(.inputTooLarge, "work factor") { try replica.get("a", "one") }
  }
}
