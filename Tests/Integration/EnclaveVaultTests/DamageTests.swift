import EnclaveTestSupport
import EnclaveVault
import Foundation
import Testing

struct VaultDamageTests {
  let machine: Machine

  init() throws { machine = try Machine.withVault() }

  private func newRevision(_ text: String = "second a") throws -> String {
    try #require(machine.added { try machine.put(text, "a", "one") }.first)
  }

  /// "a" is refused and named, "b" still works, and a migration removes nothing.
  private func expectOnlyAIsRefused(_ code: EnclaveError.Code, naming words: String) throws {
    expectError(code, words) { try machine.get("a", "one") }
    expectError(code, words) { try machine.put("third a", "a", "one") }
    #expect(try machine.get("b", "one") == "first b")
    let listing = try machine.vault("one").blocking.list()
    #expect(listing.notes.map(\.isIncomplete) == [true, false])
    #expect(listing.problems.map { $0.message.contains(words) } == [true])
  }

  @Test(arguments: [10, 100_000]) func aHalfCopiedFileIsNamedAndStopsAMigration(length: Int) throws {
    let file = try newRevision(String(repeating: "x", count: length))
    try machine.tamper(file, renaming: false) { $0 = $0.prefix($0.count / 2) }
    try expectOnlyAIsRefused(.malformedInput, naming: file)
    try machine.change("one", to: "two")
    let before = try machine.files()
    expectError(.malformedInput, "Nothing old was removed") { try machine.vault("two").blocking.migrate() }
    #expect(try Set(machine.files()).isSuperset(of: before))
  }

  @Test func aMissingParentIsNamedAndTheRevisionStillReads() throws {
    let (file, middle) = (try newRevision(), try machine.vault("one").blocking.history(of: "a")[0])
    let last = try machine.put("third a", "a", "one")
    try FileManager.default.removeItem(atPath: "\(machine.path)/\(file)")
    try expectOnlyAIsRefused(.malformedInput, naming: middle.id)
    #expect(try machine.get("a", "one", revision: last.id) == "third a")
  }

  @Test func aNewerFormatIsRefusedByNameAndLeftAlone() throws {
    try machine.tamper(newRevision(), renaming: true) { $0["enclave-vault-revision\0".utf8.count] = 2 }
    let before = try machine.files()
    try expectOnlyAIsRefused(.newerFormat, naming: "format version 2")
    #expect(try machine.files() == before)
  }

  @Test func everyChangedByteOfARevisionIsRefusedEvenUnderAFittingName() throws {
    let file = try newRevision()
    let (whole, folder) = (
      try machine.scratch.read("vault/\(file)"), URL(filePath: "\(machine.path)/\(file)").deletingLastPathComponent()
    )
    try FileManager.default.removeItem(atPath: "\(machine.path)/\(file)")
    for index in whole.indices {
      var changed = whole
      changed[index] ^= 1 << (index % 8)
      let url = folder.appending(path: try HashAlgorithm.sha256.hash(changed).hex + ".revision")
      try changed.write(to: url)
      #expect(throws: EnclaveError.self, "byte \(index)") { try machine.get("a", "one") }
      try FileManager.default.removeItem(at: url)
    }
  }

  @Test func aRevisionSwappedInFromAnotherNoteIsRefused() throws {
    let folder = String(try newRevision().prefix("notes/".count + 64))
    let other = try #require(machine.files(".revision").first { !$0.hasPrefix(folder) })
    _ = try run(["cp", other, folder], directory: machine.path).succeeded()
    try expectOnlyAIsRefused(.verificationFailed, naming: "moved there")
  }

  @Test func aNoteAheadOfItsRecordAndStrayFilesHideNothing() throws {
    let other = try machine.copy()
    try other.change("one", to: "two")
    let ahead = try #require(other.added { try other.put("new", "c", "two") }.first)
    let strays = """
      cp -rnT '\(other.path)/notes' notes; touch .DS_Store notes/desktop.ini records/.syncthing.a.record.tmp
      for file in notes/*/*.revision; do cp $file "${file%.*} (conflicted copy).revision"; done; mkdir .stfolder
      """
    _ = try run(["sh", "-ec", strays], directory: machine.path).succeeded()
    let listing = try machine.vault("one").blocking.list()
    #expect(listing.notes.map(\.name) == ["a", "b"])
    #expect(listing.problems.map { $0.message.contains(ahead) && $0.message.contains("has not arrived") } == [true])
    try machine.receive(from: other)
    #expect(try machine.get("c", "two") == "new")
  }

  @Test func nothingIsWrittenWhileARecordIsHalfCopied() throws {
    let record = try #require(machine.added { try machine.change("one", to: "two") }.first)
    try machine.tamper(record, renaming: false) { $0.removeLast() }
    #expect(try machine.get("a", "one") == "first a")
    expectError(.malformedInput, record) { try machine.put("second a", "a", "one") }
  }

  @Test func aChangedRecordDoesNotOpenAndCannotAskForEndlessMemory() throws {
    try machine.tamper(#require(machine.files(".record").first), renaming: true) {
      $0.replace(Data("number".utf8), with: Data("colour".utf8))
    }
    expectError(.authenticationFailed, "wrong") { try machine.get("a", "one") }
    try machine.tamper(#require(machine.files(".record").first), renaming: true) {
      $0.replace(Data([4, 0, 4, 0, 0, 0, 4]), with: Data([4, 0, 4, 0, 0, 0, 40]))
    }
    expectError(.inputTooLarge, "work factor") { try machine.get("a", "one") }
  }
}
