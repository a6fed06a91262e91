import EnclaveAge
import EnclaveCoding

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
    do {
      return try wallet.explaining {
        let (fileKey, recipient) = try stanza.open(context: context)
        try reader.unlock(fileKey: fileKey)
        return recipient
      }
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
