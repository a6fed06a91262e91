internal import CEnclaveMU
import EnclaveCoding
import EnclaveCrypto

/// Who says which boots a key works in.
package enum BootRule: Hashable, Sendable {
  /// Indirect, since a public area would make every access control a kilobyte larger.
  indirect case signed(BootSigner)
  /// Whoever knows the home's passcode, through `PasscodeIndices.bootIndex`.
  case approved

  /// A zero byte for `approved`, and otherwise the signer's TPM2B_PUBLIC.
  package var encoded: [UInt8] { if case .signed(let signer) = self { signer.area.bytes } else { [0] } }

  package init(decoding bytes: [UInt8]) throws {
    guard bytes != [0] else {
      self = .approved
      return
    }
    guard let key = try PublicArea(bytes: bytes).verifyingKey, let signer = try? BootSigner(key),
      signer.area.bytes == bytes
    else { throw Fields.malformed }
    self = .signed(signer)
  }

  /// `approved`, or the signer's fingerprint in hex.
  package var name: String { if case .signed(let signer) = self { signer.fingerprint.hex } else { "approved" } }
}

/// A key that signs PCR values, named as systemd names it.
package struct BootSigner: Hashable, Sendable {
  package let key: VerifyingKey
  package let area: PublicArea
  /// systemd's `pkfp`.
  package let fingerprint: [UInt8]

  package init(_ key: VerifyingKey) throws {
    self.key = key
    switch key {
    case .ecdsa(.p256, let point):
      area = try .policySigner(P256PublicKey(x963Representation: point))
      fingerprint = try HashAlgorithm.sha256.hash(point)
    case .rsa(let rsa) where [256, 384, 512].contains(rsa.modulus.count):
      var fields = TPMT_PUBLIC()
      fields.type = TPM2_ALG_RSA
      fields.nameAlg = TPM2_ALG_SHA256
      fields.objectAttributes = ObjectAttributes([.userWithAuth, .decrypt, .sign]).rawValue
      fields.parameters.rsaDetail.symmetric.algorithm = TPM2_ALG_NULL
      fields.parameters.rsaDetail.scheme.scheme = TPM2_ALG_NULL
      fields.parameters.rsaDetail.keyBits = UInt16(8 * rsa.modulus.count)
      fields.parameters.rsaDetail.exponent = rsa.exponent
      try fields.unique.rsa.assign(rsa.modulus)
      (area, fingerprint) = (try PublicArea(fields), try rsa.fingerprint())
    default: throw EnclaveError(.malformedInput, "A boot key is on P-256, or is RSA of 2048, 3072 or 4096 bits.")
    }
  }
}

extension PCRValues {
  /// What a boot authority approves: the digest of PolicyPCR alone.
  package func policyDigest() throws -> [UInt8] { try Policy.all(.pcrs(self)).digest }

  /// What the boot index holds: a TPMT_HA, which is all that the TPM reads, and then which PCRs it is of.
  package func approval() throws -> [UInt8] {
    let bits = indices.reduce(UInt32(0)) { $0 | 1 << $1 }
    return try Wire.encode(TPM2_ALG_SHA256) + policyDigest() + Fields.bytes(of: bits)
  }

  package static func indices(inApproval content: [UInt8]) -> [Int] {
    validIndices.filter { Fields.number(content.suffix(4)) >> $0 & 1 == 1 }
  }
}

extension PasscodeIndices {
  /// POLICYWRITE, WRITEALL, AUTHREAD and NO_DA.
  private static let bootAttributes: UInt32 = 0x0204_1008

  /// The index that holds the approved boot. Its handle follows from the passcode's Name, so nothing has to record it.
  package func bootIndex() throws -> NVArea {
    let (first, count) = (Self.validHandles.lowerBound, UInt32(Self.validHandles.count))
    let start = Fields.number(passcode.name.suffix(4)) % count
    let handle = (0..<4).map { first + (start + $0) % count }.first { !all.map(\.handle).contains($0) }
    return try NVArea(handle: handle ?? first, attributes: Self.bootAttributes, policy: bootPolicy(), size: 38)
  }

  package func bootPolicy() throws -> Policy { try .all(.prove(passcode), .command(.nvWrite)) }
}
