import EnclaveAge
import EnclaveCoding
import EnclaveSystem
import FoundationEssentials

/// A wallet's file, open, with its header read.
struct DeviceFile {
  let file: InputFile
  let reader: AgeReader
  private let wallet: Wallet
  private let stanza: DeviceStanza

  init(_ wallet: Wallet) throws {
    let file = try InputFile(wallet.path)
    let reader = try wallet.explaining { try AgeReader(file.read) }
    let ours = reader.stanzas.filter(DeviceStanza.isOurs)
    guard let first = ours.first, ours.count == 1 else {
      let kind =
        reader.isBackup ? "a password backup" : "an age file with \(ours.isEmpty ? "no" : "more than one") device key"
      throw EnclaveError(
        .malformedInput, "\(wallet.path.printable) is not a wallet: it is \(kind).",
        cause: .notAWallet, hint: "A wallet can be restored from it.")
    }
    (self.file, self.reader, self.wallet) = (file, reader, wallet)
    stanza = try wallet.explaining { try DeviceStanza(first, of: wallet) }
    if let expected = wallet.expectedKey, expected != info.keyThumbprint {
      throw EnclaveError(
        .verificationFailed,
        "The wallet \(wallet.path.printable) has the device key \(info.keyThumbprint), not \(expected.printable).",
        hint: "Unless you rekeyed or restored it, someone has replaced it: do not trust it.")
    }
  }

  var info: Wallet.Info {
    Wallet.Info(
      key: stanza.key, hasRecoveryKey: reader.hasRecoveryKey, isArmored: reader.isArmored,
      contentLength: file.length.flatMap(reader.plaintextLength))
  }

  /// Authenticates the user and the header, after which the payload can be read. Returns the signed recipient.
  @discardableResult
  func unlock(context: AuthenticationContext?) throws -> X25519Recipient? {
    try advisingRescue {
      try wallet.explaining {
        let (fileKey, recipient) = try stanza.open(context: context)
        try reader.unlock(fileKey: fileKey)
        return recipient
      }
    }
  }

  /// Says how to get the contents back, should `body` find that the device key cannot work.
  func advisingRescue<Value>(_ body: () throws -> Value) throws -> Value {
    do {
      return try body()
    } catch let error as EnclaveError where [.wrongTPM, .policyNotMet].contains(error.code) {
      throw reader.hasRecoveryKey
        ? error.leading(to: .needsRescue, hint: "It can be restored with its recovery key, or from a backup.")
        : error.leading(to: .needsBackup, hint: "It has no recovery key, so it can be restored only from a backup.")
    }
  }

  func readPayload(_ write: ByteWriter) throws {
    try wallet.explaining { try reader.readPayload(Meter(wallet.progress), write) }
  }

  var payload: Payload { { writer, meter in try wallet.explaining { try reader.payload(writer, meter) } } }
}

extension AgeReader {
  var isBackup: Bool { stanzas.contains { $0.type == ScryptPassphrase.stanzaType } }

  var hasRecoveryKey: Bool { stanzas.contains { $0.type == X25519Recipient.stanzaType } }
}

extension Wallet {
  fileprivate func explaining<Value>(_ body: () throws -> Value) throws -> Value {
    try namingFaults(in: label, body)
  }
}

/// Our entry in a wallet's age header: the device key, and the file key encrypted to it. See docs/reference/formats.md.
///
/// Anyone can encrypt to a public key, and a swapped seed means stolen deposits. So the device key also signs the file
/// key and the recovery recipient, and the signature travels inside the ciphertext.
struct DeviceStanza {
  private static let family: String = FormatMark.walletStanza
  private static let type: String = family + "1"
  /// Frozen here, whatever a later release makes the default.
  private static let algorithm: ECIESAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM
  /// The zero byte keeps the message from being any text that a key might be asked to sign.
  private static let label: [UInt8] = Array("enclave-ecies-v1 wallet\0".utf8)
  private static let signatureLength: Int = 64

  let key: EnclaveKey
  private let sealed: ECIESMessage

  static func isOurs(_ stanza: AgeStanza) -> Bool { stanza.type.hasPrefix(family) }

  static func make(fileKey: SecretBytes, recipient: X25519Recipient?, key: EnclaveKey, context: AuthenticationContext?)
    throws -> AgeStanza
  {
    let signature = try key.blocking.signature(forDigest: digest(fileKey, recipient), context: context)
    let clear = fileKey + SecretBytes(signature.rawRepresentation + (recipient?.bytes ?? []))
    let sealed = try clear.withUnsafeBytes { try key.publicKey.encrypt($0, algorithm: algorithm) }
    let keyFile = key.dataRepresentation
    let length = Fields.bytes(of: UInt32(clamping: keyFile.count))
    return AgeStanza(type: type, arguments: [], body: length + keyFile + sealed)
  }

  /// Checks all that can be checked with no TPM, so that damage never reaches a prompt or costs a try.
  init(_ stanza: AgeStanza, of wallet: Wallet) throws {
    if let version = UInt(stanza.type.dropFirst(Self.family.count)), version > 1 {
      throw EnclaveError(
        .newerFormat, "It was written by a later release: it has \(stanza.type), and this release reads \(Self.type).",
        hint: "Upgrade to use it.")
    }
    let (length, rest) = (Int(clamping: Fields.number(stanza.body.prefix(4))), stanza.body.dropFirst(4))
    guard stanza.type == Self.type, stanza.arguments.isEmpty, (0..<rest.count).contains(length) else {
      throw EnclaveError(.malformedInput, "Its device key's entry is malformed.")
    }
    var key = try wallet.enclave.key(dataRepresentation: rest.prefix(length))
    key.owner = wallet.label
    self.key = key
    sealed = try ECIESMessage(Data(rest.dropFirst(length)))
    // Anyone can wrap a key that they know for a TPM to import, but only the TPM can make one that is fixed to it.
    guard key.wasGeneratedInTPM, !key.isAdopted, key.usage == .all else {
      throw Self.forged("its device key was not made for a wallet inside a TPM")
    }
  }

  func open(context: AuthenticationContext?) throws -> (fileKey: SecretBytes, recipient: X25519Recipient?) {
    let clear: SecretBytes
    do {
      clear = try key.blocking.decryptSecret(sealed, algorithm: Self.algorithm, context: context)
    } catch let error as EnclaveError where error.code == .verificationFailed {
      throw Self.forged("its file key does not decrypt")
    }
    let fileKey = clear.prefix(FileKey.length)
    let rest = clear.withUnsafeBytes { Array($0.dropFirst(FileKey.length)) }
    let named = Array(rest.dropFirst(Self.signatureLength))
    let recipient = named.isEmpty ? nil : try? X25519Recipient(bytes: named)
    guard named.isEmpty || recipient != nil,
      let signature = try? P256Signature(rawRepresentation: rest.prefix(Self.signatureLength)),
      key.publicKey.isValidSignature(signature, forDigest: try Self.digest(fileKey, recipient))
    else { throw Self.forged("its device key did not sign it") }
    return (fileKey, recipient)
  }

  private static func digest(_ fileKey: SecretBytes, _ recipient: X25519Recipient?) throws -> [UInt8] {
    try (SecretBytes(label) + fileKey + SecretBytes(recipient?.bytes ?? [])).withUnsafeBytes {
      try HashAlgorithm.sha256.hash($0)
    }
  }

  private static func forged(_ evidence: String) -> EnclaveError {
    EnclaveError(
      .verificationFailed, "It is damaged or forged: \(evidence).",
      hint: "Do not trust it. Use another copy or a backup.")
  }
}

/// A file that stays open for as long as this object lives.
final class InputFile {
  let descriptor: FileDescriptor

  init(_ path: String) throws { descriptor = try .open(path) }

  deinit { descriptor.close() }

  /// The length of a regular file.
  var length: Int? { descriptor.length }

  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int { try descriptor.read(into: buffer) }
}
