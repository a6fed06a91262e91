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
      key: stanza.key, recovery: reader.recovery, hasSecondLock: stanza.secondLock != nil, isArmored: reader.isArmored,
      contentLength: file.length.flatMap(reader.plaintextLength))
  }

  /// Authenticates the user and the header, after which the payload can be read. Returns the signed rescuers, and any second lock.
  @discardableResult
  func unlock(context: AuthenticationContext?) throws -> (rescuers: [Rescuer], lock: SecondLock.Open?) {
    try advisingRescue {
      try wallet.explaining {
        let lock = try stanza.secondLock?.open(for: wallet, isNew: false, context: context)
        let (fileKey, rescuers) = try stanza.open(lock: lock, context: lock?.lending(to: context) ?? context)
        try reader.unlock(fileKey: fileKey)
        return (rescuers, lock)
      }
    }
  }

  /// Says how to get the contents back, should `body` find that the device key cannot work.
  func advisingRescue<Value>(_ body: () throws -> Value) throws -> Value {
    do {
      return try body()
    } catch let error as EnclaveError where [.wrongTPM, .policyNotMet].contains(error.code) {
      throw error.leading(to: reader.wayOfRescue.cause, hint: reader.wayOfRescue.hint)
    }
  }

  func readPayload(_ write: ByteWriter) throws {
    try wallet.explaining { try reader.readPayload(Meter(wallet.progress), write) }
  }

  var payload: Payload { { writer, meter in try wallet.explaining { try reader.payload(writer, meter) } } }
}

extension AgeReader {
  var isBackup: Bool { stanzas.contains { $0.type == ScryptPassphrase.stanzaType } }

  var recovery: [Wallet.RecoveryKind] { stanzas.compactMap(Rescuer.kind) }

  /// The handiest that the file has.
  var wayOfRescue: (cause: EnclaveError.Cause, hint: String) {
    if recovery.contains(.recoveryKey) {
      return (.needsRescue, "It can be restored with its recovery key, or from a backup.")
    }
    if recovery.contains(.securityKey) {
      return (.needsSecurityKey, "It can be restored with its security key, or from a backup.")
    }
    if recovery.contains(.agePlugin) {
      return (.explained, "`age -d -i IDENTITY` rescues it, through that key's own age plugin.")
    }
    return (.needsBackup, "It has no recovery key, so it can be restored only from a backup.")
  }
}

extension Wallet {
  fileprivate func explaining<Value>(_ body: () throws -> Value) throws -> Value {
    try namingFaults(in: label, body)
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
