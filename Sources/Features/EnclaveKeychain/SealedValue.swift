import EnclaveCoding
import FoundationEssentials
import TPMEnclave

/// What an item is encrypted to.
struct Recipient {
  let key: EnclaveKey
  /// Nil for an item that is encrypted to the TPM's key itself.
  let classKey: ClassKey?
}

/// All that it takes to read an item.
struct SealedItem {
  let item: StoredItem
  let recipient: Recipient
  /// Empty for a key in the TPM.
  let sealed: [UInt8]

  var key: EnclaveKey { recipient.key }
}

/// An item's ciphertext. It holds the item's name, flag and identity before the value, so that none can be changed in
/// the database, nor a value moved to another row.
enum SealedValue {
  /// Frozen here, whatever a later release makes the default.
  static let algorithm: ECIESAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM
  /// Comes before a class key's identifier. A message to the TPM's key starts with its point, and so with 4.
  private static let classKeyMark: UInt8 = 2

  static func encrypt(_ secret: SecretBytes, to key: P256PublicKey) throws -> [UInt8] {
    try secret.withUnsafeBytes { Array(try key.encrypt($0, algorithm: algorithm)) }
  }

  static func seal(_ value: SecretBytes, of item: StoredItem, to recipient: Recipient) throws -> [UInt8] {
    let clear = try SecretBytes(heading(of: item)) + value
    guard let classKey = recipient.classKey else { return try encrypt(clear, to: recipient.key.publicKey) }
    return try [classKeyMark] + classKey.identifier + encrypt(clear, to: classKey.publicKey)
  }

  static func classKeyIdentifier(in sealed: [UInt8]) -> [UInt8]? {
    sealed.first == classKeyMark ? Array(sealed.dropFirst().prefix(ClassKey.identifierLength)) : nil
  }

  static func open(_ stored: SealedItem, using cache: ClassKeyCache, context: AuthenticationContext?) throws
    -> SecretBytes
  {
    let (item, key) = (stored.item, stored.key.guarding(stored.item.name))
    guard !item.isTPMKey else {
      throw EnclaveError(
        .invalidArgument, "The item \(item.name) is a key that cannot leave the TPM, and has no value to read.")
    }
    let message = try message(of: stored)
    let clear: SecretBytes
    do {
      let shared =
        try stored.recipient.classKey.map {
          try cache.privateKey(of: $0, under: key, context: context).sharedSecret(with: message.ephemeralKey)
        } ?? key.blocking.sharedSecret(with: message.ephemeralKey, context: context)
      clear = try message.openSecret(with: shared, algorithm: algorithm)
    } catch let error as EnclaveError where error.code == .verificationFailed {
      throw damage(to: item)
    } catch let error as EnclaveError where error.concernsOneItem {
      throw error.naming(item.name)
    }
    let heading = SecretBytes(try heading(of: item))
    guard clear.prefix(heading.count) == heading else { throw damage(to: item) }
    return clear.dropFirst(heading.count)
  }

  /// Checks what can be checked with no key.
  static func message(of stored: SealedItem) throws -> ECIESMessage {
    let start = stored.recipient.classKey == nil ? 0 : 1 + ClassKey.identifierLength
    guard let message = try? ECIESMessage(Data(stored.sealed.dropFirst(start))) else { throw damage(to: stored.item) }
    return message
  }

  /// A value can stay as it is sealed while this does not change.
  static func heading(of item: StoredItem) throws -> [UInt8] {
    let rest = [item.isThisDeviceOnly ? 1 : 0] + item.name.parts.flatMap(SSHWire.string)
    let identity = item.detailsInEffect.identity
    guard identity != ItemDetails(impliedBy: item.name, created: item.created).identity else { return [1] + rest }
    return try [2] + rest + HashAlgorithm.sha256.hash(identity)
  }

  private static func damage(to item: StoredItem) -> EnclaveError {
    EnclaveError(
      .verificationFailed, "The secret \(item.name) is damaged, or its value was moved there from another item.",
      hint: "Set it again, or restore the keychain from a backup.")
  }
}
