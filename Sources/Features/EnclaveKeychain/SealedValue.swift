import EnclaveCoding
import FoundationEssentials

/// An item's ciphertext. It holds the item's name and flag before the value, so that neither can be changed in the
/// database, nor a value moved to another row.
enum SealedValue {
  private static let version: UInt8 = 1
  /// Frozen here, whatever a later release makes the default.
  private static let algorithm: ECIESAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM

  static func seal(_ value: SecretBytes, of item: StoredItem, to key: EnclaveKey) throws -> [UInt8] {
    try (SecretBytes(heading(of: item)) + value).withUnsafeBytes {
      Array(try key.publicKey.encrypt($0, algorithm: algorithm))
    }
  }

  static func open(_ sealed: [UInt8], of item: StoredItem, with key: EnclaveKey, context: AuthenticationContext?) throws
    -> SecretBytes
  {
    let message = try message(sealed, of: item)
    let changed = damage(to: item)
    let clear: SecretBytes
    do {
      clear = try key.guarding(item.name).blocking.decryptSecret(message, algorithm: algorithm, context: context)
    } catch let error as EnclaveError where error.code == .verificationFailed {
      throw changed
    } catch let error as EnclaveError where error.concernsOneItem {
      throw error.naming(item.name)
    }
    let heading = SecretBytes(heading(of: item))
    guard clear.prefix(heading.count) == heading else { throw changed }
    return clear.dropFirst(heading.count)
  }

  /// Checks what can be checked with no key.
  static func message(_ sealed: [UInt8], of item: StoredItem) throws -> ECIESMessage {
    guard let message = try? ECIESMessage(Data(sealed)) else { throw damage(to: item) }
    return message
  }

  private static func damage(to item: StoredItem) -> EnclaveError {
    EnclaveError(
      .verificationFailed, "The secret \(item.name) is damaged, or its value was moved there from another item.",
      hint: "Set it again, or restore the keychain from a backup.")
  }

  private static func heading(of item: StoredItem) -> [UInt8] {
    [version, item.isThisDeviceOnly ? 1 : 0]
      + item.name.parts.flatMap { Fields.bytes(of: UInt32(clamping: $0.count)) + $0 }
  }
}
