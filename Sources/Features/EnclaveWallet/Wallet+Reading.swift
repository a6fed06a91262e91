import EnclaveAge
import EnclaveCoding
import EnclaveSystem
import FoundationEssentials

extension Wallet.Blocking {
  /// The contents, up to 64 MiB, once all of the file has proved authentic.
  public func open(context: AuthenticationContext? = nil) throws -> Data {
    let pieces = try openInMemory(context: context)
    var contents = Data(capacity: pieces.reduce(0) { $0 + $1.count })
    for piece in pieces { piece.withUnsafeBytes { contents.append(contentsOf: $0) } }
    return contents
  }

  /// Writes contents of any size to a file of mode 0600, which appears only once all has proved authentic. A pipe or a
  /// device can take nothing back, so it gets up to 64 MiB, and only then.
  public func open(to destination: String, options: Wallet.Options = [], context: AuthenticationContext? = nil) throws {
    let output = try output(at: destination, options)
    if output.isStream {
      for piece in try openInMemory(context: context) { try output.write(piece) }
    } else {
      try stream(context: context) { try output.write($0) }
    }
    try output.commit()
  }

  /// Hands over contents of any size, piece by piece. Each piece is authentic, but the whole is complete only if this
  /// returns. `receive` must not keep the buffer.
  public func stream(context: AuthenticationContext? = nil, to receive: (UnsafeRawBufferPointer) throws -> Void) throws
  {
    let file = try DeviceFile(wallet)
    try file.unlock(context: context)
    try file.readPayload(receive)
  }

  /// Writes the contents to an age file that `password` alone opens, on any machine.
  public func backUp(
    to destination: String, password: SecretBytes, options: Wallet.Options = [], context: AuthenticationContext? = nil
  ) throws {
    try backUp(to: destination, options: options, context: context) { password }
  }

  /// Asks for the password last, so that nobody chooses one for a wallet that will not open.
  package func backUp(
    to destination: String, options: Wallet.Options, context: AuthenticationContext?,
    password: () throws -> SecretBytes
  ) throws {
    let (file, output) = (try DeviceFile(wallet), try output(at: destination, options, as: .backup))
    try file.unlock(context: context)
    let password = try password()
    let passphrase = try ScryptPassphrase.forWriting(password, kind: .wallet)
    let old = try OldBackup(at: destination, replacedBy: output, kind: .wallet, password: password)
    let fileKey = try AgeWriter.newFileKey()
    let stanzas = [try passphrase.wrap(fileKey)]
    let writer = try AgeWriter(fileKey: fileKey, stanzas: stanzas, armored: options.contains(.armored)) {
      try output.write($0)
    }
    let meter = Meter(wallet.progress)
    try file.payload(writer, meter)
    if let old, meter.count == 0, old.contentLength != 0, !options.contains(.allowingEmpty) {
      throw old.refusal("would give way to the backup of an empty wallet")
    }
    try writer.finish()
    try output.commit()
  }

  /// Adds a finding on whether the wallet would open. One that needs nobody is read to its end.
  package func examine(for diagnosis: Diagnosis) throws {
    let subject = "wallet \(wallet.path)"
    try diagnosis.checking(subject) {
      let file = try DeviceFile(wallet)
      let info = file.info
      guard info.isArmored || file.file.length == nil || info.contentLength != nil else {
        throw EnclaveError(
          .verificationFailed, "It is cut short, or has extra data.", hint: "Try another copy of the file, or a backup."
        )
      }
      guard let finding = try file.advisingRescue({ try diagnosis.finding(for: info.key, subject) }) else { return }
      if info.key.needsNobody {
        try file.unlock(context: nil)
        try file.readPayload { _ in }
      }
      diagnosis.add(finding)
    }
  }

  /// The contents in pieces that wipe themselves.
  package func openInMemory(context: AuthenticationContext?) throws -> [SecretBytes] {
    let tooLarge = EnclaveError(
      .inputTooLarge, "It holds over 64 MiB, which is too much to authenticate in memory.",
      cause: .tooLargeForMemory, hint: "Write it to a file, or stream it in authenticated pieces.")
    let file = try DeviceFile(wallet)
    // Armor makes a file about a third longer, and CRLF a little more.
    let least = file.info.contentLength ?? file.file.length.map { $0 / 3 * 2 } ?? 0
    try namingFaults(in: wallet.label) {
      if least > Wallet.maximumLengthInMemory { throw tooLarge }
    }
    try file.unlock(context: context)
    var (pieces, length): ([SecretBytes], Int) = ([], 0)
    try file.readPayload { piece in
      length += piece.count
      guard length <= Wallet.maximumLengthInMemory else { throw tooLarge }
      pieces.append(SecretBytes(piece))
    }
    return pieces
  }

  private func output(at destination: String, _ options: Wallet.Options, as kind: IrreplaceableFile? = nil) throws
    -> AtomicFile
  {
    guard !Files.isSamePlace(destination, wallet.path) else {
      throw EnclaveError(
        .invalidArgument, "That would overwrite the wallet \(wallet.path.printable) itself.",
        hint: "Choose another name.")
    }
    return try wallet.enclave.paths.output(
      at: destination, mode: 0o600, replacing: options.contains(.replacing), as: kind)
  }
}
