import EnclaveKeychain
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import Testing

@Suite(.softwareTPM) struct ItemTests {
  let tpm: SoftwareTPM

  init() throws { tpm = try SoftwareTPM.current }

  @Test func addUpdateQueryAndDelete() async throws {
    let keychain = Keychain(enclave: tpm.enclave)
    let grouped = Keychain.Name(service: "api", account: "ci", group: "work")
    #expect(try await keychain.items().isEmpty)
    expectError(.notFound, "no secret") { try tpm.keychain.update(token, for: item("ci")) }
    try await keychain.add(token, for: item("ci"), label: "Deploys")
    try await keychain.set(Data([1]), for: grouped)
    expectError(.alreadyExists, "left alone") { try tpm.keychain.add(Data(), for: item("ci")) }
    let first = try #require(try await keychain.items(group: "").first)
    try await keychain.update(Data([2]), for: item("ci"))
    let second = try #require(try await keychain.items(account: "ci").first)
    #expect(second.label == "Deploys" && second.created == first.created && second.modified > first.modified)
    #expect(try await [keychain.get(item("ci")), keychain.get(grouped)] == [Data([2]), Data([1])])
    #expect(try await keychain.items(service: "api", group: "work").map(\.name) == [grouped])
    #expect(try tpm.sql("SELECT count(*) FROM keys") == "[(1,)]")
    for name in [item("ci"), grouped] { try await keychain.delete(name) }
    expectError(.notFound, "no secret") { try tpm.keychain.delete(grouped) }
    #expect(try tpm.sql("SELECT count(*) FROM keys") == "[(0,)]")
    #expect(try tpm.tool("stat", "-c", "%a", tpm.keychainFile).text == "600\n")
  }

  @Test func anyTextAndAnyBytesRoundTripAndNoValueIsInClear() throws {
    let texts = ["'; DROP TABLE items; --", "a\"b\nc\r", "caf\u{E9}", "cafe\u{301}", "%_?1", "\u{1F511}", ""]
    for text in texts {
      try tpm.keychain.add(token + [0] + text.utf8, for: .init(service: text, account: text, group: text), label: text)
    }
    for text in texts {
      let found = try tpm.keychain.items(service: text)
      #expect(found.map { Array($0.label.utf8) } == [Array(text.utf8)])
      #expect(try tpm.keychain.get(#require(found.first).name) == token + [0] + text.utf8)
    }
    for value in [Data(), Data(repeating: 7, count: 1 << 20)] {
      try tpm.keychain.set(value, for: item("size"))
      #expect(try tpm.keychain.get(item("size")) == value)
    }
    expectError(.inputTooLarge, "1 MiB") { try tpm.keychain.set(Data(count: 1 << 20 + 1), for: item("size")) }
    expectError(.invalidArgument, "NUL") { try tpm.keychain.set(token, for: item("a\0b")) }
    #expect(try tpm.tool("grep", "-r", "sk-live", tpm.home).status == 1)
  }

  @Test func aReplacedCiphertextDoesNotStayInTheFile() throws {
    try tpm.keychain.add(token, for: item("ci"))
    let old = try #require([UInt8](hex: String(tpm.sql("SELECT hex(sealed) FROM items").dropFirst(3).prefix(128))))
    func isOnDisk() throws -> Bool { try Data(contentsOf: URL(filePath: tpm.keychainFile)).contains(Data(old)) }
    #expect(try isOnDisk())
    try tpm.keychain.set(token, for: item("ci"), accessControl: .applicationPassword, context: user)
    #expect(try !isOnDisk())
    #expect(try tpm.tool("ls", tpm.home).text == "keychain.sqlite\n")
  }

  @Test func aValueMovedToAnotherRowOrAChangedFlagIsRefused() throws {
    try tpm.keychain.add(token, for: item("a"), accessControl: AccessControl([], accessibility: .alwaysThisDeviceOnly))
    try tpm.keychain.add(Data([1]), for: item("b"))
    try tpm.sql("UPDATE items SET sealed = (SELECT sealed FROM items WHERE account = 'a'), this_device_only = 1")
    expectError(.verificationFailed, "moved there") { try tpm.keychain.get(item("b")) }
    #expect(try tpm.keychain.get(item("a")) == token)
    try tpm.sql("UPDATE items SET this_device_only = 0")
    expectError(.verificationFailed, "damaged") { try tpm.keychain.get(item("a")) }
  }

  @Test func nothingIsWrittenToAPlantedKey() throws {
    try tpm.keychain.add(token, for: item("ci"))
    let planted = try tpm.importKey(scalar: Data(repeating: 1, count: 32))
    try tpm.sql("UPDATE keys SET file = x'\(planted.dataRepresentation.hex)'")
    expectError(.verificationFailed, "did not make") { try tpm.keychain.set(token, for: item("ci")) }
  }

  @Test func aCopyIsUselessOnAnotherTPM() throws {
    try tpm.keychain.add(token, for: item("ci"))
    let other = try SoftwareTPM()
    try FileManager.default.copyItem(atPath: tpm.keychainFile, toPath: other.keychainFile)
    expectError(.wrongTPM, "another TPM") { try other.keychain.get(item("ci")) }
    for name in [item("ci"), item("new")] {
      expectError(.wrongTPM, "Nothing was written") { try other.keychain.set(Data([1]), for: name) }
    }
    #expect(try other.tool("cmp", tpm.keychainFile, other.keychainFile).status == 0)
  }

  @Test func aNewerOrForeignFileIsRefusedAndLeftAlone() throws {
    try tpm.keychain.add(token, for: item("ci"))
    try tpm.sql("PRAGMA user_version = 3")
    let before = try Data(contentsOf: URL(filePath: tpm.keychainFile))
    expectError(.newerFormat, "version 3") { try tpm.keychain.set(token, for: item("ci")) }
    #expect(try Data(contentsOf: URL(filePath: tpm.keychainFile)) == before)
    try tpm.sql("PRAGMA application_id = 7")
    expectError(.malformedInput, "some other database") { try tpm.keychain.items() }
    try Data(repeating: 65, count: 5000).write(to: URL(filePath: tpm.keychainFile))
    expectError(.malformedInput, "damage") { try tpm.keychain.items() }
  }
}
