// swift-format-ignore-file: AlwaysUseLowerCamelCase

import EnclaveCrypto
import Foundation
import TPMEnclave

/// Something to ask `SecKeyIsAlgorithmSupported` about.
public enum SecKeyOperationType: CFIndex, Sendable {
  /// Signing, with a private key.
  case sign
  /// Verifying, with a public key.
  case verify
  /// Encrypting, to a public key.
  case encrypt
  /// Decrypting, with a private key.
  case decrypt
  /// Agreeing on a secret, with a private key.
  case keyExchange
}

/// A key in the parameters of `SecKeyCopyKeyExchangeResult`.
public struct SecKeyKeyExchangeParameter: RawRepresentable, Hashable, @unchecked Sendable {
  /// Apple's name for it.
  public let rawValue: CFString

  /// Makes one from its name.
  public init(rawValue: CFString) { self.rawValue = rawValue }

  /// How many bytes to derive.
  public static let requestedSize: Self = Self(rawValue: "requestedSize")
  /// The shared info of the derivation.
  public static let sharedInfo: Self = Self(rawValue: "sharedInfo")
}

/// What an algorithm's identifier says.
private enum Scheme {
  case signature(hash: HashAlgorithm?, hashesInput: Bool, isDER: Bool)
  case encryption(ECIESAlgorithm)
  case exchange(derivingWith: HashAlgorithm?)

  init(_ algorithm: SecKeyAlgorithm) throws {
    let words = algorithm.identifier.split(separator: ":").map(String.init)
    let hash = words.lazy.compactMap(HashAlgorithm.init(name:)).first
    let isCofactor = words.contains("ECDHC")
    let variant = (isCofactor ? "Cofactor" : "Standard") + (words.last == "AESGCM-KDFIV" ? "VariableIV" : "")
    if words.contains("ECDSA"), let form = words.first(where: { $0.hasSuffix("X962") || $0.hasSuffix("RFC4754") }) {
      self = .signature(hash: hash, hashesInput: form.hasPrefix("message"), isDER: form.hasSuffix("X962"))
    } else if words.contains("ECIES"), words.last?.hasPrefix("AESGCM") == true, let hash,
      let named = ECIESAlgorithm(name: "eciesEncryption\(variant)X963\(hash)AESGCM")
    {
      self = .encryption(named)
    } else if words.contains("keyexchange"), isCofactor || words.contains("ECDH") {
      self = .exchange(derivingWith: hash)
    } else {
      throw Failure.parameter("The algorithm \(algorithm.identifier) is not supported by a P-256 key.")
    }
  }

  /// Throws unless `key` can do `operation` by the algorithm.
  init(_ algorithm: SecKeyAlgorithm, to operation: SecKeyOperationType, with key: SecKey) throws {
    try self.init(algorithm)
    let isFit =
      switch (self, operation) {
      case (.signature, .sign), (.encryption, .decrypt), (.exchange, .keyExchange): key.material.isPrivate
      case (.signature, .verify), (.encryption, .encrypt): !key.material.isPrivate
      default: false
      }
    guard isFit else { throw Failure.parameter("\(key) cannot \(operation) by \(algorithm.identifier).") }
  }

  var isDER: Bool { if case .signature(_, _, true) = self { true } else { false } }
  var ecies: ECIESAlgorithm? { if case .encryption(let algorithm) = self { algorithm } else { nil } }
  var derivationHash: HashAlgorithm? { if case .exchange(let hash) = self { hash } else { nil } }

  /// The 32 bytes that ECDSA makes of the input.
  func digest(of input: CFData) throws -> [UInt8] {
    var digest = [UInt8](Data(referencing: input))
    if case .signature(let hash?, let hashesInput, _) = self {
      if hashesInput { digest = try hash.hash(digest) }
      guard digest.count == hash.digestLength else { throw Failure.parameter("That is not a digest of \(hash).") }
    }
    return [UInt8](repeating: 0, count: max(32 - digest.count, 0)) + digest.prefix(32)
  }
}

extension SecKey {
  fileprivate func signature(forDigest digest: [UInt8]) throws -> P256Signature {
    switch material {
    case .enclave(let key): try key.blocking.signature(forDigest: digest, context: prompting.context(in: key.enclave))
    case .software(let key): try key.signature(forDigest: digest)
    case .publicHalf: throw Failure.parameter("A public key cannot sign.")
    }
  }

  fileprivate func sharedSecret(with peer: P256PublicKey) throws -> P256SharedSecret {
    switch material {
    case .enclave(let key): try key.blocking.sharedSecret(with: peer, context: prompting.context(in: key.enclave))
    case .software(let key): try key.sharedSecret(with: peer)
    case .publicHalf: throw Failure.parameter("A public key cannot agree on a secret.")
    }
  }
}

/// Whether the key can do that. This needs no TPM.
public func SecKeyIsAlgorithmSupported(_ key: SecKey, _ operation: SecKeyOperationType, _ algorithm: SecKeyAlgorithm)
  -> Bool
{
  (try? Scheme(algorithm, to: operation, with: key)) != nil
}

/// Signs a message or a digest, and asks the user if the key's access control says so.
public func SecKeyCreateSignature(
  _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ dataToSign: CFData, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? {
  Failure.reporting(to: error) {
    let scheme = try Scheme(algorithm, to: .sign, with: key)
    let signature = try key.signature(forDigest: scheme.digest(of: dataToSign))
    return NSData(data: scheme.isDER ? signature.derRepresentation : signature.rawRepresentation)
  }
}

/// Whether a public key's holder made the signature. If not, the error is `errSecVerifyFailed`.
public func SecKeyVerifySignature(
  _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ signedData: CFData, _ signature: CFData,
  _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> Bool {
  let outcome: Void? = Failure.reporting(to: error) {
    let (scheme, bytes) = (try Scheme(algorithm, to: .verify, with: key), Data(referencing: signature))
    let parsed = try? scheme.isDER ? P256Signature(derRepresentation: bytes) : P256Signature(rawRepresentation: bytes)
    guard let parsed, try key.material.publicKey.isValidSignature(parsed, forDigest: scheme.digest(of: signedData))
    else {
      throw Failure(errSecVerifyFailed, "The signature does not verify.")
    }
  }
  return outcome != nil
}

/// Encrypts to a public key. This needs no TPM.
public func SecKeyCreateEncryptedData(
  _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ plaintext: CFData, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? {
  Failure.reporting(to: error) {
    let ecies = try Scheme(algorithm, to: .encrypt, with: key).ecies ?? .default
    return NSData(data: try key.material.publicKey.encrypt(Data(referencing: plaintext), algorithm: ecies))
  }
}

/// Decrypts, and asks the user if the key's access control says so. A message that does not fit is `errSecParam`.
public func SecKeyCreateDecryptedData(
  _ key: SecKey, _ algorithm: SecKeyAlgorithm, _ ciphertext: CFData, _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? {
  func blamingMessage<Value>(_ body: () throws -> Value) throws -> Value {
    do { return try body() } catch let error as EnclaveError { throw Failure.parameter(error.message) }
  }
  return Failure.reporting(to: error) {
    let ecies = try Scheme(algorithm, to: .decrypt, with: key).ecies
    let message = try blamingMessage { try ECIESMessage(Data(referencing: ciphertext)) }
    let secret = try key.sharedSecret(with: message.ephemeralKey)
    return try blamingMessage { try message.openSecret(with: secret, algorithm: ecies).asData }
  }
}

/// Agrees on a secret with the holder of `publicKey`. An algorithm with a KDF needs `requestedSize`.
public func SecKeyCopyKeyExchangeResult(
  _ privateKey: SecKey, _ algorithm: SecKeyAlgorithm, _ publicKey: SecKey, _ parameters: CFDictionary,
  _ error: UnsafeMutablePointer<Unmanaged<CFError>?>?
) -> CFData? {
  Failure.reporting(to: error) {
    guard let hash = try Scheme(algorithm, to: .keyExchange, with: privateKey).derivationHash else {
      return try privateKey.sharedSecret(with: publicKey.material.publicKey).bytes.asData
    }
    var given = try Parameters(parameters)
    let info = try given.data(SecKeyKeyExchangeParameter.sharedInfo.rawValue) ?? Data()
    guard let size = try given.take(SecKeyKeyExchangeParameter.requestedSize.rawValue, as: Parameters.integer) else {
      throw Failure.parameter("That algorithm needs a requestedSize.")
    }
    return try privateKey.sharedSecret(with: publicKey.material.publicKey)
      .x963DerivedSymmetricKey(using: hash, sharedInfo: info, outputByteCount: Int(clamping: size)).asData
  }
}

/// A generator of random bytes. There is only the system's.
public typealias SecRandomRef = OpaquePointer
/// The system's generator.
nonisolated(unsafe) public let kSecRandomDefault: SecRandomRef? = nil

/// Fills `bytes` with random ones.
public func SecRandomCopyBytes(_ rnd: SecRandomRef?, _ count: Int, _ bytes: UnsafeMutableRawPointer) -> Int32 {
  Failure.status {
    guard count >= 0 else { throw Failure.parameter("A count cannot be negative.") }
    try SecretBytes.random(count: count).withUnsafeBytes {
      UnsafeMutableRawBufferPointer(start: bytes, count: count).copyMemory(from: $0)
    }
  }
}
