import EnclaveCrypto
import EnclavePKI
import FoundationEssentials

/// Public keys, signatures, ciphertexts and certificates, in every form that is read.
struct PublicKeyEntries {
  private let key: SoftwareP256Key
  private let authority: SampleAuthority
  private let root: [UInt8]

  init() throws {
    (key, authority) = try (Samples().key, SampleAuthority())
    root = try authority.root()
  }

  func all() throws -> [FuzzEntry] {
    try [publicKey(), signature(), ecies(), certificates(), certificateBody(), subject()]
  }

  private static func spellings(of bytes: Data) -> [[UInt8]] {
    TextEncoding.allCases.map { $0.encode(bytes) } + [bytes.hex.wide]
  }

  private static func forms(of key: P256PublicKey) -> [[UInt8]] {
    [key.x963Representation, key.rawRepresentation, key.compressedRepresentation, key.derRepresentation].map(Array.init)
      + [key.pemRepresentation, key.jwkRepresentation, key.openSSHRepresentation].map(\.octets)
  }

  private func publicKey() -> FuzzEntry {
    let wrapped = [
      PEMBlock(label: "CERTIFICATE", bytes: root).text, #"{"keys":[\#(key.publicKey.jwkRepresentation)]}"#,
    ]
    let seeds = Self.forms(of: key.publicKey) + Self.spellings(of: key.publicKey.derRepresentation)
    return FuzzEntry("public key", seeds: seeds + wrapped.map(\.octets) + [root]) { input in
      let read = try P256PublicKey(parsing: input)
      try demand("every form of a key is read as that key") {
        try Self.forms(of: read).allSatisfy { try P256PublicKey(parsing: $0) == read }
      }
    }
  }

  private func signature() throws -> FuzzEntry {
    let digest = [UInt8](filler: 1)
    let made = try key.signature(forDigest: digest)
    let seeds = [made.derRepresentation, made.rawRepresentation].flatMap(Self.spellings)
    return FuzzEntry("signature", seeds: seeds) { input in
      for read in try P256Signature.readings(of: input) {
        try demand("a signature survives DER") { try P256Signature(derRepresentation: read.derRepresentation) == read }
        try demand("a signature holds for no other digest") {
          !key.publicKey.isValidSignature(read, forDigest: [UInt8](filler: 2))
        }
      }
    }
  }

  private func ecies() throws -> FuzzEntry {
    let plaintext = Data("Meet at noon".utf8)
    let seeds = try Self.spellings(of: key.publicKey.encrypt(plaintext))
    let oldest = try key.publicKey.encrypt(plaintext, algorithm: .eciesEncryptionCofactorX963SHA1AESGCM)
    return FuzzEntry("ECIES", seeds: seeds + [Array(oldest)]) { input in
      let message = try ECIESMessage(parsing: Data(input))
      let opened = try message.open(with: key.sharedSecret(with: message.ephemeralKey), algorithm: nil)
      try demand("only what was encrypted decrypts") { opened == plaintext }
    }
  }

  private func certificates() throws -> FuzzEntry {
    let chain = try SampleAuthority.endorsements(of: key.publicKey).map(authority.signing) + [root]
    let pem = chain.map { PEMBlock(label: "CERTIFICATE", bytes: $0).text }.joined()
    let seeds = [
      pem.octets, chain[0] + [0xFF, 0xFF] + root, root.hex.octets, root + pem.octets + [0x30, 0x81, 1, 0] + root,
      [0x10, 0x01, 0x00, 0x01, 0x00] + root, #"{"certificate":"\#(TextEncoding.base64url.string(root))%3D"}"#.octets,
    ]
    return FuzzEntry("certificates", seeds: seeds) { input in
      let found = try CertificateFile(Data(input), describedAs: "it").certificates
      _ = try TrustAnchors(found)
      try demand("certificates are found again when joined") {
        Certificate.sequence(in: found.flatMap(\.der)).map(\.der) == found.map(\.der)
      }
    }
  }

  private func certificateBody() throws -> FuzzEntry {
    let anchors = try TrustAnchors(Certificate.sequence(in: root))
    let strangers = try TrustAnchors([])
    return FuzzEntry("signed certificate", seeds: SampleAuthority.endorsements(of: key.publicKey)) { input in
      guard let leaf = Certificate(startOf: try authority.signing(input)[...]) else { throw unfitInput }
      try demand("nothing is trusted without a root") {
        if case .trusted = strangers.verify(leaf, through: [], at: SampleAuthority.time) { false } else { true }
      }
      guard case .trusted = anchors.verify(leaf, through: [], at: SampleAuthority.time) else { throw unfitInput }
    }
  }

  private func subject() throws -> FuzzEntry {
    let signature = try key.signature(forDigest: [UInt8](filler: 1))
    let seed = #"/C=DE/O=A\/B+OU=c/CN=name/email=a@b.c DNS:*.a.example IP:10.0.0.1 IP:::1 email:a@b.c URI:urn:a"#
    return FuzzEntry("request subject", seeds: [seed.octets]) { input in
      let words = input.split(separator: 0x20).map { Array($0).text }
      let request = try CertificateRequest(subject: words.first ?? "", alternativeNames: Array(words.dropFirst()))
      try demand("accepted names can be encoded") {
        try PEMBlock.all(in: request.pem(for: key.publicKey) { _ in signature }.octets).count == 1
      }
    }
  }
}
