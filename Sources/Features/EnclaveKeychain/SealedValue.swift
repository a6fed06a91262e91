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
    let changed = EnclaveError(
      .verificationFailed, "The secret \(item.name) is damaged, or its value was moved there from another item.",
      hint: "Set it again, or restore the keychain from a backup.")
    guard let message = try? ECIESMessage(Data(sealed)) else { throw changed }
    var clear: Data
    do {
      clear = try key.guarding(item.name).blocking.decrypt(message, algorithm: algorithm, context: context)
    } catch let error as EnclaveError where error.code == .verificationFailed {
      throw changed
    }
    defer { clear.withUnsafeMutableBytes(SecretBytes.wipe) }
    let heading = heading(of: item)
    guard clear.starts(with: heading) else { throw changed }
    return SecretBytes(clear.dropFirst(heading.count))
  }

  private static func heading(of item: StoredItem) -> [UInt8] {
    [version, item.isThisDeviceOnly ? 1 : 0]
      + item.name.parts.flatMap { Fields.bytes(of: UInt32(clamping: $0.count)) + $0 }
  }
}
