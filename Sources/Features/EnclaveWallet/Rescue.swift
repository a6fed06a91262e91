import EnclaveAge
import EnclaveCoding
import EnclaveSystem
import FoundationEssentials

extension Wallet {
  /// What opens a wallet or a backup without a TPM.
  public struct RescueSecret: Sendable {
    fileprivate enum Kind {
      case identities([X25519Identity])
      case password(SecretBytes)
      case vivoPay(SecretBytes)
      case securityKey(SecurityKey)
    }

    fileprivate let kind: Kind

    /// A wallet's recovery key: the text of its file, or the `AGE-SECRET-KEY-1…` line alone. Throws on a typo.
    public static func recoveryKey(_ text: SecretBytes) throws -> RescueSecret {
      RescueSecret(kind: .identities(try X25519Identity.all(in: text)))
    }

    /// A token that was added to the wallet, and is plugged in. It takes a touch, and its PIN if it had one then.
    public static func securityKey(_ token: SecurityKey) -> RescueSecret { RescueSecret(kind: .securityKey(token)) }

    /// The password of a backup, or of any file that `age -p` wrote.
    public static func backupPassword(_ password: SecretBytes) -> RescueSecret {
      RescueSecret(kind: .password(password))
    }

    /// The password of a backup that the VivoPay app wrote.
    public static func vivoPayPassword(_ password: SecretBytes) -> RescueSecret {
      RescueSecret(kind: .vivoPay(password))
    }

    var isVivoPay: Bool { if case .vivoPay = kind { true } else { false } }
  }
}

/// A wallet or a backup that is open for a rescue. Its header tells which it is.
package struct RescueSource {
  private enum Format {
    case age(AgeReader)
    case vivoPay(VivoPayBackup)
  }

  /// The length of the contents, where the file's length tells it.
  package let contentLength: Int?
  private let name: String
  private let format: Format

  package init(_ path: String, isVivoPay: Bool) throws {
    let file = try InputFile(path)
    name = path.printable
    (format, contentLength) = try namingFaults(in: path.printable) {
      guard !isVivoPay else { return (.vivoPay(try VivoPayBackup(file.descriptor)), nil) }
      let reader = try AgeReader(file.read)
      guard reader.isBackup || !reader.recovery.isEmpty else {
        throw EnclaveError(
          .verificationFailed, "It has no recovery key and no password.",
          cause: .noWayToRescue, hint: "Only its own TPM can open it. Use a backup, or add a recovery key there.")
      }
      return (.age(reader), file.length.flatMap(reader.plaintextLength))
    }
  }

  /// True of a backup, and false of a wallet, which takes a recovery key.
  package var takesPassword: Bool { if case .age(let reader) = format { reader.isBackup } else { true } }

  /// What the file has entries for.
  package var recovery: [Wallet.RecoveryKind] { if case .age(let reader) = format { reader.recovery } else { [] } }

  /// Throws unless the file has an entry of that kind.
  package func require(_ kind: Wallet.RecoveryKind) throws {
    guard case .age(let reader) = format, !reader.isBackup else { throw mismatch }
    guard !reader.recovery.contains(kind) else { return }
    throw EnclaveError(
      .invalidArgument, "\(name) has no \(kind == .securityKey ? "security" : "recovery") key.",
      cause: reader.wayOfRescue.cause, hint: reader.wayOfRescue.hint)
  }

  /// Decrypts all of it and keeps none.
  @discardableResult
  package func check(with secret: Wallet.RescueSecret, progress: (@Sendable (Int) -> Void)? = nil) throws -> (
    length: Int, isKeychainExport: Bool
  ) {
    let meter = Meter(progress)
    var isKeychainExport = false
    try open(with: secret).read(meter) { piece in
      if meter.count == 0 { isKeychainExport = BackupKind(contentsStartingWith: piece) == .keychain }
    }
    return (meter.count, isKeychainExport)
  }

  /// `inspect` sees the start of the contents, which is empty if they are, and may refuse them.
  func unlock(with secret: Wallet.RescueSecret, inspect: @escaping ByteWriter) throws -> (
    rescuer: Rescuer?, payload: Payload
  ) {
    let (rescuer, read) = try open(with: secret)
    let payload: Payload = { writer, meter in
      try read(meter) { piece in
        if meter.count == 0 { try inspect(piece) }
        try writer.write(piece)
      }
      if meter.count == 0 { try inspect(UnsafeRawBufferPointer(start: nil, count: 0)) }
    }
    return (rescuer, payload)
  }

  private func open(with secret: Wallet.RescueSecret) throws -> (
    rescuer: Rescuer?, read: (Meter, ByteWriter) throws -> Void
  ) {
    switch format {
    case .vivoPay(let backup):
      guard case .vivoPay(let password) = secret.kind else { throw mismatch }
      let contents = try password.opening("the backup \(name)", backup.open)
      return (
        nil,
        { meter, write in
          try contents.withUnsafeBytes(write)
          try meter.advance(by: contents.count)
        }
      )
    case .age(let reader):
      let rescuer = try namingFaults(in: name) {
        let (fileKey, rescuer) = try fileKey(of: reader, secret)
        try reader.unlock(fileKey: fileKey)
        return rescuer
      }
      return (rescuer, { meter, write in try namingFaults(in: name) { try reader.readPayload(meter, write) } })
    }
  }

  private func fileKey(of reader: AgeReader, _ secret: Wallet.RescueSecret) throws -> (SecretBytes, Rescuer?) {
    switch secret.kind {
    case .password(let password) where reader.isBackup:
      return (try password.opening("the backup \(name)") { try ScryptPassphrase($0).unwrap(reader.stanzas) }, nil)
    case .securityKey(let token):
      try require(.securityKey)
      return try Rescuer.unwrap(reader.stanzas, with: token)
    case .identities(let identities):
      try require(.recoveryKey)
      for identity in identities {
        if let fileKey = try identity.unwrap(reader.stanzas) { return (fileKey, .recoveryKey(identity.recipient)) }
      }
      throw EnclaveError(
        .verificationFailed, "The recovery key is well formed, but it is not this file's.",
        hint: "It may be another wallet's, or one that a rekey replaced.")
    default: throw mismatch
    }
  }

  private var mismatch: EnclaveError {
    takesPassword
      ? EnclaveError(
        .invalidArgument, "\(name) is a backup, which takes its password and no recovery key.",
        cause: .takesBackupPassword)
      : EnclaveError(
        .invalidArgument, "\(name) is a wallet, which takes its recovery key and no password.",
        cause: .takesRecoveryKey)
  }
}

/// A password backup from the VivoPay app: a 12-byte nonce, then ChaCha20-Poly1305 and its tag.
///
/// Its key is an unsalted, unstretched hash of the password, so we read this format and never write it.
struct VivoPayBackup {
  private static let maximumLength: Int = 16 << 20

  /// The file has no header to say how it was saved, so each reading is tried, and the tag decides.
  private let readings: [[UInt8]]

  init(_ file: FileDescriptor) throws {
    let input = try file.readToEnd(limit: Self.maximumLength, hint: "VivoPay's backups hold a few words.")
    guard !input.starts(with: "age-encryption.org/".utf8) else {
      throw EnclaveError(
        .malformedInput, "It is an age file, not one of VivoPay's.", cause: .notAVivoPayBackup,
        hint: "Restore it as an ordinary backup.")
    }
    readings = input.ordinaryReadings.filter { $0.count >= ChaCha20Poly1305.nonceLength + ChaCha20Poly1305.tagLength }
    guard !readings.isEmpty else { throw EnclaveError(.malformedInput, "It is too short to be a VivoPay backup.") }
  }

  func open(password: SecretBytes) throws -> SecretBytes? {
    let digest = try HashAlgorithm.sha256.hash(secret: password)
    // The key is the first 32 hex digits themselves, as ASCII.
    let cipher = try ChaCha20Poly1305(key: TextEncoding.hex.encode(secret: digest.prefix(16)))
    for bytes in readings {
      let nonce = Array(bytes.prefix(ChaCha20Poly1305.nonceLength))
      if let contents = try cipher.open(bytes.dropFirst(nonce.count), nonce: nonce) { return contents }
    }
    return nil
  }
}
