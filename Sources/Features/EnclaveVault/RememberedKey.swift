import EnclaveCoding
import FoundationEssentials

/// A vault key encrypted to a TPM key, under a MAC by the vault key itself. Anyone can encrypt to a TPM key, so without
/// that MAC someone could lengthen the auto-lock time, or swap in their own key and be sent the next vault key.
struct RememberedKey {
  private enum Tag {
    static let device: UInt8 = 1
    static let autoLock: UInt8 = 2
    static let sealed: UInt8 = 3
  }

  private static let algorithm: ECIESAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM

  private var device: EnclaveKey
  private let autoLock: Duration
  private let sealed: ECIESMessage
  private let heading: [UInt8]
  private let mac: SecretBytes

  static func encode(_ key: SecretBytes, under device: EnclaveKey, autoLock: Duration) throws -> [UInt8] {
    var fields = Fields()
    fields.put(Tag.device, Array(device.dataRepresentation))
    fields.put(Tag.autoLock, signed: Int64((autoLock / .milliseconds(1)).rounded(.up)))
    fields.put(Tag.sealed, Array(try key.withUnsafeBytes { try device.publicKey.encrypt($0, algorithm: algorithm) }))
    let heading = try FileHeading.remembered.encode(fields)
    return try heading + mac(of: heading, key).withUnsafeBytes(Array.init)
  }

  init(_ file: Data, for vault: Vault) throws {
    var fields: Fields
    (fields, heading) = try FileHeading.remembered.decode(file)
    device = try vault.enclave.key(dataRepresentation: fields.take(Tag.device))
    device.owner = vault.label
    autoLock = .milliseconds(try fields.takeSigned(Tag.autoLock))
    sealed = try ECIESMessage(Data(fields.take(Tag.sealed)))
    mac = SecretBytes(file.dropFirst(heading.count))
    try fields.finish()
  }

  func open(context: AuthenticationContext?) throws -> SecretBytes {
    var clear = try device.blocking.decrypt(sealed, algorithm: Self.algorithm, context: context)
    defer { clear.withUnsafeMutableBytes(SecretBytes.wipe) }
    let key = SecretBytes(clear)
    _ = try authenticated(by: key)
    return key
  }

  func authenticated(by key: SecretBytes) throws -> (device: EnclaveKey, autoLock: Duration) {
    guard try !key.isEmpty && Self.mac(of: heading, key) == mac else {
      throw EnclaveError(.verificationFailed, "It has been changed.")
    }
    return (device, autoLock)
  }

  private static func mac(of heading: [UInt8], _ key: SecretBytes) throws -> SecretBytes {
    try KeyDerivation.hmac(.sha256, key: key.derivedKey("enclave-vault remembered"), message: heading)
  }
}
