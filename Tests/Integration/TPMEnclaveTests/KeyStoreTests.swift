import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import Testing

@testable import TPMEnclave

@Suite(.managedTPM) struct KeyStoreTests {
  let tpm: SoftwareTPM
  var keys: KeyStore { tpm.enclave.keys }

  init() throws { tpm = try SoftwareTPM.current }

  private func overwrite(_ name: String, with content: Data) throws {
    try content.write(to: URL(filePath: keys.path(of: name)))
  }

  /// The key with its record changed, under a checksum that fits.
  private func rewriting(_ key: EnclaveKey, _ change: (inout [UInt8]) -> Void) throws -> Data {
    let blocks = try PEMBlock.all(in: key.dataRepresentation)
    var body = Array(blocks[1].bytes.dropLast(32))
    change(&body)
    let record = try body + HashAlgorithm.sha256.hash(blocks[0].bytes + body)
    return Data((blocks[0].text + PEMBlock(label: "ENCLAVE KEY", bytes: record).text).utf8)
  }

  @Test func createLoadListAndDelete() async throws {
    #expect(try keys.list().isEmpty)
    let made = try await keys.create("b@host.example")
    try await keys.create("A_1-x")
    try tpm.reboot()
    let loaded = try keys.load("b@host.example")
    #expect(loaded.publicKey == made.publicKey && loaded.wasGeneratedInTPM && loaded.isSoftware)
    try expectWorks(loaded)
    let path = try keys.path(of: "b@host.example")
    #expect(try Data(contentsOf: URL(filePath: path)) == made.dataRepresentation)
    #expect(try run(["stat", "-c", "%a", path, "\(tpm.home)/keys"]).text == "600\n700\n")
    #expect(try keys.list().map(\.name) == ["A_1-x", "b@host.example"])
    try keys.delete("A_1-x")
    expectError(.notFound, "no key named \"A_1-x\"") { try keys.load("A_1-x") }
    expectError(.notFound, "no key named \"A_1-x\"") { try keys.delete("A_1-x") }
  }

  @Test func anExistingKeyIsNeverReplaced() throws {
    let key = try keys.blocking.create("k")
    expectError(.alreadyExists, "left alone") { try keys.blocking.create("k") }
    expectError(.alreadyExists, "another access control or usage") {
      try keys.blocking.createIfMissing("k", usage: .sign)
    }
    #expect(try keys.blocking.createIfMissing("k").publicKey == key.publicKey)

    try overwrite("k", with: Data("junk".utf8))
    expectError(.malformedInput, "k.pem is damaged") { try keys.blocking.createIfMissing("k") }
    #expect(try Data(contentsOf: URL(filePath: keys.path(of: "k"))) == Data("junk".utf8))
  }

  @Test func ensuringAndDeletingSayWhetherAnythingChanged() throws {
    #expect(try (1...2).map { _ in try keys.blocking.ensure("k").wasCreated } == [true, false])
    #expect(try (1...2).map { _ in try keys.deleteIfPresent("k") } == [true, false])
  }

  @Test func aKeyThatCannotBeReadIsNotAbsent() throws {
    try keys.blocking.create("good")
    _ = try run(["ln", "-s", "/nonexistent/volume/k.pem", keys.path(of: "unmounted")]).succeeded()
    _ = try run(["mkfifo", keys.path(of: "pipe")]).succeeded()
    let codes = try keys.list().map { entry in
      if case .failure(let error) = entry.key { error.code.description } else { "fine" }
    }
    #expect(codes == ["fine", "input-output", "input-output"])
    #expect(throws: EnclaveError.self) { try keys.blocking.createIfMissing("unmounted") }
  }

  @Test(arguments: ["", "../x", "a/b", ".hidden", "-k", "é", "a b", "a\0b", "a\n", String(repeating: "a", count: 129)])
  func badNamesAreRefused(name: String) {
    expectError(.invalidArgument, "not a valid key name") { try keys.blocking.create(name) }
    expectError(.invalidArgument, "not a valid key name") { try keys.load(name) }
    expectError(.invalidArgument, "not a valid key name") { try keys.delete(name) }
  }

  @Test func everyChangedByteAndEveryTruncationIsDamage() throws {
    let blocks = try PEMBlock.all(in: keys.blocking.create("k").dataRepresentation)
    for (which, block) in blocks.enumerated() {
      for index in block.bytes.indices {
        var flipped = block.bytes
        flipped[index] ^= 1 << (index % 8)
        for bytes in [flipped, Array(block.bytes.prefix(index))] {
          var changed = blocks
          changed[which] = PEMBlock(label: block.label, bytes: bytes)
          expectError(.malformedInput, "is damaged") {
            try tpm.enclave.key(dataRepresentation: Data(changed.map(\.text).joined().utf8))
          }
        }
      }
    }
  }

  @Test func aFileSavedOnWindowsIsTheSameKey() throws {
    let key = try keys.blocking.create("k")
    let text = String(decoding: key.dataRepresentation, as: UTF8.self)
    try overwrite("k", with: Data(("\u{FEFF}\n" + text + "\n").replacing("\n", with: "\r\n").utf8))
    #expect(try keys.load("k").dataRepresentation == key.dataRepresentation)
  }

  @Test func aNewerFormatIsRefusedByNameAndUnknownFieldsAreNotIgnored() throws {
    let key = try keys.blocking.create("k")
    expectError(.newerFormat, "format version 3") {
      try tpm.enclave.key(dataRepresentation: rewriting(key) { $0[0] = 3 })
    }
    expectError(.malformedInput, "fields") {
      try tpm.enclave.key(dataRepresentation: rewriting(key) { $0 += [200, 0, 0] })
    }
    expectError(.inputTooLarge, "1 MiB") { try tpm.enclave.key(dataRepresentation: Data(count: 1 << 20 + 1)) }
    expectError(.malformedInput, "more than one key") {
      try tpm.enclave.key(dataRepresentation: (key.dataRepresentation + key.dataRepresentation))
    }
  }

  @Test func aBlobThatTheRightParentRefusesIsDamagedAndNotForeign() throws {
    let file = try keys.blocking.create("k").file
    var privateArea = file.blob.privateArea
    privateArea[40] ^= 1
    let blob = try KeyBlob(publicArea: file.blob.publicArea, privateArea: privateArea)
    try overwrite("k", with: KeyFile(blob: blob, parent: file.parent, origin: file.origin, guards: file.guards).encoded)
    expectError(.malformedInput, "data is damaged") { try keys.load("k").blocking.signature(for: payload) }
  }
}
