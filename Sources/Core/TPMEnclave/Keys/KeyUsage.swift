import EnclaveTPMStructures

/// What a key may be used for. The TPM enforces it.
public struct KeyUsage: OptionSet, Hashable, Sendable {
  /// The bits of the set.
  public let rawValue: UInt8

  /// Makes a set from its bits.
  public init(rawValue: UInt8) { self.rawValue = rawValue }

  /// ECDSA signatures.
  public static let sign: KeyUsage = KeyUsage(rawValue: 1)
  /// Key agreement, and the decryption that rests on it.
  public static let agree: KeyUsage = KeyUsage(rawValue: 2)
  /// Signing, agreeing and decrypting.
  public static let all: KeyUsage = [.sign, .agree]

  func attributes() throws -> ObjectAttributes {
    guard !isEmpty, Self.all.isSuperset(of: self) else {
      throw EnclaveError(.invalidArgument, "A key's usage must be signing, agreeing, or both.")
    }
    return [contains(.sign) ? .sign : [], contains(.agree) ? .decrypt : []]
  }
}

extension KeyUsage {
  init(_ area: PublicArea) { self = [area.ecdsaHash != nil ? .sign : [], area.allowsECDH ? .agree : []] }
}

/// Something to ask `EnclaveKey.supports(_:)` about.
public struct KeyOperation: Hashable, Sendable {
  let usage: KeyUsage

  /// ECDSA, over a message or a digest, with any `HashAlgorithm`.
  public static let sign: KeyOperation = KeyOperation(usage: .sign)
  /// ECDH, with any key derivation.
  public static let keyAgreement: KeyOperation = KeyOperation(usage: .agree)

  /// Decryption with one of Apple's ECIES algorithms. A key that can do one of them can do all.
  public static func decrypt(_ algorithm: ECIESAlgorithm = .default) -> KeyOperation { .keyAgreement }
}
