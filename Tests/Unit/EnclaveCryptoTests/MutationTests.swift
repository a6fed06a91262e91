import EnclaveCoding
import EnclaveCrypto
import EnclavePKI
import EnclaveTestSupport
import FoundationEssentials
import Testing

/// Damaged input is either refused as malformed or read as something sound. It never traps.
@Suite struct MutationTests {
  static let rounds = 300
  static let telling = Array("\0\n\r -=\"\\{[0A".utf8) + [0x30, 0x7f, 0x80, 0x84, 0xff]

  func mutate(_ samples: [Data], check: (Data) throws -> Void) throws {
    var generator = SeededGenerator(seed: 5)
    for sample in samples {
      try check(sample)
      var refused = 0
      for _ in 0..<Self.rounds {
        var input = [UInt8](sample)
        for _ in 0..<Int.random(in: 1...3, using: &generator) { Self.damage(&input, using: &generator) }
        do {
          try check(Data(input))
        } catch let error as EnclaveError {
          #expect([.malformedInput, .verificationFailed].contains(error.code), "\(input.hex)")
          #expect(error.description == error.description.printable)
          refused += 1
        }
        #expect(try errorQueueIsEmpty(), "\(input.hex)")
      }
      #expect(refused > 0)
    }
  }

  static func damage(_ input: inout [UInt8], using generator: inout SeededGenerator) {
    guard let index = input.indices.randomElement(using: &generator) else { return }
    let byte = telling.randomElement(using: &generator) ?? 0
    switch Int.random(in: 0..<6, using: &generator) {
    case 0: input[index] ^= 1 << UInt8.random(in: 0..<8, using: &generator)
    case 1: input[index] = byte
    case 2: input.insert(byte, at: index)
    case 3: input.remove(at: index)
    case 4: input.removeSubrange(index...)
    default: input.insert(contentsOf: input[index...].prefix(16), at: index)
    }
  }

  func encodings(of binary: Data) -> [Data] { TextEncoding.allCases.map { Data($0.encode(binary)) } }

  @Test func publicKeys() throws {
    let exported = try ExportedKey()
    let samples =
      try ["pem", "x963", "raw", "compressed", "ssh", "jwk", "jwks"].map { try exported[$0] }
      + encodings(of: exported["der"]) + variations(ofText: text(exported["pem"])).suffix(1) + [
        exported.shell(PublicKeyFormTests.makeCertificate + " -outform DER"),
        exported.shell("openssl ec -in private -pubout -outform DER -param_enc explicit"),
      ]
    try mutate(samples) { input in
      let key = try P256PublicKey(parsing: input)
      #expect(try P256PublicKey(compressedRepresentation: key.compressedRepresentation) == key)
    }
  }

  @Test func signatures() throws {
    let signature = try P256Signature(r: Array(101...132), s: Array(201...232))
    try mutate(encodings(of: signature.derRepresentation) + encodings(of: signature.rawRepresentation)) { input in
      for reading in try P256Signature.readings(of: input) {
        #expect(try P256Signature(derRepresentation: reading.derRepresentation) == reading)
      }
    }
    try mutate([signature.derRepresentation]) { input in
      let reading = try P256Signature(derRepresentation: input)
      #expect(reading.derRepresentation == input)
    }
  }

  @Test func ciphertexts() throws {
    let key = try softwareKey("017b")
    try mutate(encodings(of: bytes(LeadingZeroTests.ciphertext))) { input in
      let plaintext = try key.decrypt(input)
      #expect(text(plaintext) == "zero")
    }
  }

  @Test func keyFiles() throws {
    let der = try TSS2Key(emptyAuth: true, parent: 0x8100_0001, publicArea: Array(0...90), privateArea: Array(0...130))
      .der()
    try mutate([Data(der)]) { input in
      let key = try TSS2Key(der: Array(input))
      #expect(try TSS2Key(der: key.der()) == key)
    }
    try mutate(variations(ofText: PEMBlock(label: TSS2Key.pemLabel, bytes: der).text)) { input in
      for block in try PEMBlock.all(in: input) { #expect(try PEMBlock.all(in: Data(block.text.utf8)) == [block]) }
    }
  }
}
