import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

@testable import TPMEnclave

/// What docs/reference/formats.md promises, and every stored key relies on.
@Suite struct StoredFormTests {
  /// The third HMAC ends in a zero byte, and the fourth starts with one.
  @Test func authValuesAreFrozen() throws {
    let frozen = [
      ("123456", "8ba539f5f932c3fc8a67c2b866e25bbc326637f3c6c88b7b0e2b666e3cb33066"),
      ("cafe\u{301}", "08e9f6a160b038033c3c010c374fe6c22de459bbdbf6349f735f5db075924b99"),
      ("1271", "ee6fadf93728dbd674e567c4bbe117758735427eb332169591e12c6bb6008201"),
      ("1136", "00bada2b3e0fca5b4a39f5472507e7b47b80f934a80ee597f6386044a0260b31"),
      (String(repeating: "x", count: 1000), "2ab4ed3956f17094c9b1878953e91ac9eb42cfa0059df2bfbf832bee29eef5c2"),
    ]
    let salt = Array(UInt8(0)..<32)
    for (text, expected) in frozen { #expect(try SecretBytes(text).authValue(salt: salt).word == expected) }
    #expect(try derivedByPython(frozen.map { SecretBytes($0.0) }, salt: salt).map(\.word) == frozen.map(\.1))
  }

  @Test(.softwareTPM) func thePinnedFieldsAndTheSecretsAreEnoughForAnotherProgram() throws {
    let tpm = try SoftwareTPM.current
    let (peer, home) = (try Peer(tpm), try PasscodeHome(tpm.enclave))
    let key = try home.key([.devicePasscode, .applicationPassword], .whenUnlockedThisDeviceOnly, pcrs: [11, 7])
    let stored = try StoredForm.fields(of: key.dataRepresentation)
    try #require(stored.keys.sorted() == [1, 2, 3, 4, 5, 7, 8])
    #expect(stored[4] == [1, 2, 1, 1])
    let zeros = [UInt8](repeating: 0, count: 32)
    #expect(stored[7] == [7] + zeros + [11] + zeros)

    let record = try Files.read(tpm.home + "/passcode.pem", limit: 1 << 20)
    #expect(try PEMBlock.all(in: record).map(\.label) == ["ENCLAVE PASSCODE"])
    #expect(try StoredForm.fields(of: record) == stored.filter { [1, 2, 5].contains($0.key) })
    let pinned = try #require(stored[5])
    #expect(pinned.dropLast(32).hex == home.indices.all.map(\.word).joined() + home.indices.writeBranch.hex)

    let known = try home.knowledge()
      .knowing(derivedByPython([passcode], salt: pinned.suffix(32))[0], of: home.indices.passcode)
      .with(own: derivedByPython([password], salt: #require(stored[8]))[0])
    #expect(try peer.sign(with: key, known) == .done)
  }

  private func derivedByPython(_ secrets: [SecretBytes], salt: [UInt8]) throws -> [SecretBytes] {
    let output = try run([python, partPath("auth_values.py"), salt.hex] + secrets.map(\.word)).succeeded().output
    return stride(from: 0, to: output.count, by: 32).map { SecretBytes(output.dropFirst($0).prefix(32)) }
  }
}
