import EnclaveAge
import EnclaveCoding
import EnclaveSystem

/// A wallet's next file, which takes the place of the last only when it is whole and its recovery key is on the disk.
final class WalletDraft {
  /// Those to use where no new recovery was chosen. The device key must have signed them, or the user proved them.
  var keptRescuers: [Rescuer] = []

  private let wallet: Wallet
  private let file: AtomicFile
  private let isArmored: Bool
  private let addsToKept: Bool
  private let recovery: Wallet.Recovery.Plan?
  private var header: (writer: AgeWriter, key: EnclaveKey, stanzas: [AgeStanza], isLocked: Bool)?

  /// Fails now, before any prompt, if either file could not be written.
  init(_ wallet: Wallet, recovery: Wallet.Recovery?, options: Wallet.Options, succeeding old: DeviceFile? = nil) throws
  {
    self.wallet = wallet
    addsToKept = recovery == nil || options.contains(.keepingRecovery)
    isArmored = options.contains(.armored) || old?.reader.isArmored == true
    if old == nil { try wallet.enclave.paths.requireWritable(wallet.path, as: .wallet) }
    file = try AtomicFile(path: wallet.path, mode: 0o600, replacing: old != nil || options.contains(.replacing))
    guard !file.isStream else {
      throw EnclaveError(
        .invalidArgument, "A wallet must be a file, and \(wallet.path.printable) is a pipe or a device.",
        hint: "Write it to a file, and copy that.")
    }
    self.recovery = try recovery?.plan(for: wallet)
  }

  func begin(newKeyWith accessControl: AccessControl, secondLock: Bool, context: AuthenticationContext?) throws {
    try wallet.enclave.requireOwnHome()
    try wallet.enclave.requireChosenTPM(for: "a wallet")
    let lock = secondLock ? try SecondLock().open(for: wallet, isNew: true, context: context) : nil
    let key = try wallet.enclave.blocking.createKey(
      for: wallet.label, accessControl: accessControl, context: lock?.lending(to: context) ?? context)
    try begin(with: key, lock: lock, context: context)
  }

  /// Writes the header, with a fresh file key. This is all that takes the TPM, whatever the size.
  func begin(with key: EnclaveKey, lock: SecondLock.Open?, context: AuthenticationContext?) throws {
    let fileKey = try AgeWriter.newFileKey()
    var seen: Set<Rescuer> = []
    let rescuers = try ((addsToKept ? keptRescuers : []) + (recovery?.rescuers() ?? [])).filter {
      seen.insert($0).inserted
    }
    guard rescuers.count <= Rescuer.most else { throw Rescuer.tooMany }
    let device = try DeviceStanza.make(
      fileKey: fileKey, rescuers: rescuers, key: key, lock: lock, context: lock?.lending(to: context) ?? context)
    let stanzas = try [device] + rescuers.map { try $0.wrap(fileKey) }
    header = (
      try AgeWriter(fileKey: fileKey, stanzas: stanzas, armored: isArmored) { [file] in try file.write($0) }, key,
      stanzas, lock != nil
    )
  }

  /// `mayReplace` judges the wallet that is at the path by then, which another process may have put there.
  @discardableResult
  func finish(with payload: Payload, mayReplace: ((DeviceFile) -> Bool)? = nil) throws -> Wallet.Info {
    guard let (writer, key, stanzas, isLocked) = header else {
      throw EnclaveError(.internalError, "A wallet was finished before it was begun.")
    }
    let meter = Meter(wallet.progress)
    try payload(writer, meter)
    try writer.finish()
    // A full disk shows here, before a recovery key is left behind for a wallet that never was.
    try file.synchronize()
    try Files.whileLocked(folderOf: wallet.path, timeout: wallet.enclave.timeout) {
      let unguarded = Wallet(path: wallet.path, enclave: wallet.enclave)
      if let mayReplace, try !mayReplace(DeviceFile(unguarded)) {
        throw EnclaveError(
          .alreadyExists, "The wallet \(wallet.path.printable) was replaced meanwhile, and was left as it is now.",
          hint: "Run the command again.")
      }
      try recovery?.save()
      try file.commit()
    }
    return Wallet.Info(
      key: key, recovery: stanzas.compactMap(Rescuer.kind), hasSecondLock: isLocked, isArmored: isArmored,
      contentLength: meter.count)
  }
}

extension Wallet {
  /// How prompts and messages refer to the device key, in mid-sentence.
  var label: String { "the wallet \(path.printable)" }
}
