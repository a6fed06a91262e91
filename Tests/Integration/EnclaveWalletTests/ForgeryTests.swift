import EnclaveAge
import EnclaveTestSupport
import EnclaveTesting
import EnclaveWallet
import Foundation
import Testing

/// These build wallets from docs/reference/formats.md, without the library's writer.
@Suite(.softwareTPM) struct ForgeryTests {
  let fixture: Fixture
  let swapped = Data("a thief's seed".utf8)

  init() throws { fixture = try Fixture() }

  private func write(fileKey: SecretBytes, _ stanzas: [AgeStanza]) throws {
    var file = Data()
    let writer = try AgeWriter(fileKey: fileKey, stanzas: stanzas, armored: false) { file.append(contentsOf: $0) }
    try swapped.withUnsafeBytes(writer.write)
    try writer.finish()
    try fixture.scratch.write("forged", file)
  }

  private func forge(
    for key: EnclaveKey, type: String = "enclave-ecies-v1", signing signed: [UInt8] = [], naming named: [UInt8] = [],
    sign: (_ digest: [UInt8]) throws -> P256Signature
  ) throws {
    let fileKey = try randomBytes(count: 16)
    let signature = try sign(HashAlgorithm.sha256.hash(Array("enclave-ecies-v1 wallet\0".utf8) + fileKey + signed))
    let sealed = try key.publicKey.encrypt(fileKey + signature.rawRepresentation + named)
    let length = withUnsafeBytes(of: UInt32(key.dataRepresentation.count).bigEndian, Array.init)
    let stanza = AgeStanza(type: type, arguments: [], body: length + key.dataRepresentation + sealed)
    try write(fileKey: SecretBytes(fileKey), [stanza])
  }

  private func open(expecting key: String? = nil) throws -> Data {
    try fixture.wallet("forged", expecting: key).blocking.open()
  }

  @Test func onlyTheDeviceKeysOwnSignatureWillDo() throws {
    let key = try fixture.create().key
    try forge(for: key) { try key.blocking.signature(forDigest: $0) }
    #expect(try open() == swapped, "the forger's procedure is sound")
    try forge(for: key) { try SoftwareP256Key().signature(forDigest: $0) }
    expectError(.verificationFailed, "did not sign it") { try open() }
  }

  /// Wrapping a known key for a TPM's parent takes only that parent's public key.
  @Test func aKeyThatWasImportedIsRefusedBeforeTheTPMIsAsked() throws {
    let known = try SoftwareP256Key()
    let key = try known.scalar.withUnsafeBytes { try fixture.tpm.importKey(scalar: $0) }
    try forge(for: key) { try known.signature(forDigest: $0) }
    let bus = try fixture.tpm.recordBus { expectError(.verificationFailed, "not made for a wallet") { try open() } }
    #expect(bus.commands.isEmpty)
  }

  @Test func aWalletUnderAnotherDeviceKeyIsRefusedByItsThumbprint() throws {
    let (ours, theirs) = (try fixture.create(), try fixture.create(swapped, as: "forged"))
    #expect(try open(expecting: theirs.keyThumbprint) == swapped)
    expectError(.verificationFailed, "someone has replaced it") { try open(expecting: ours.keyThumbprint) }
  }

  @Test func aRecipientThatWasNotSignedIsNeverEncryptedTo() throws {
    let (key, thief) = (try fixture.create().key, try X25519Identity())
    try forge(for: key, naming: thief.recipient.bytes) { try key.blocking.signature(forDigest: $0) }
    expectError(.verificationFailed, "did not sign it") { try fixture.wallet("forged").blocking.update(.data(seed)) }

    // Even someone who has the file key, and so can make the header's MAC, adds a stanza in vain.
    let fileKey = try #require(try fixture.identity().unwrap(fixture.stanzas()))
    try write(fileKey: fileKey, [fixture.stanzas()[0], thief.recipient.wrap(fileKey)])
    try fixture.wallet("forged").blocking.update(.data(seed))
    #expect(try thief.unwrap(fixture.stanzas("forged")) == nil)
    #expect(try fixture.identity().unwrap(fixture.stanzas("forged")) != nil)
  }

  @Test func theFileDoesNotRevealItsRecipient() throws {
    try fixture.create()
    let recipient = try fixture.identity().recipient
    let stanzas = try fixture.stanzas()
    let parts = try [Array(fixture.scratch.read("wallet"))] + stanzas.map(\.body)
    let base64 = Data(recipient.bytes).base64EncodedString().prefix(40)
    for form in [recipient.bytes, Array(recipient.text.utf8), Array(base64.utf8)] {
      #expect(parts.allSatisfy { $0.firstRange(of: form) == nil })
    }
    #expect(stanzas.map(\.type) == ["enclave-ecies-v1", "X25519"])
  }

  @Test func aNewerWalletIsRefusedByNameAndLeftAlone() throws {
    let key = try fixture.create().key
    try forge(for: key, type: "enclave-ecies-v3") { try key.blocking.signature(forDigest: $0) }
    let before = try fixture.scratch.read("forged")
    expectError(.newerFormat, "enclave-ecies-v3") { try fixture.wallet("forged").blocking.update(.data(seed)) }
    #expect(try fixture.scratch.read("forged") == before)
  }
}
