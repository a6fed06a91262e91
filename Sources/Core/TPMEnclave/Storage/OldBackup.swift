import EnclaveAge
import EnclaveCoding
import EnclaveSystem

/// The backup that a new one is about to replace. It may be the only copy of what it holds.
package struct OldBackup {
  /// The length of its contents, where the file's length tells it.
  package let contentLength: Int?

  private let path: String
  private let password: SecretBytes
  private let markedKind: BackupKind?

  /// Nil if `output`, the file that was started at `path`, replaces no backup. Throws unless the backup there is known
  /// to be of `kind`. `password` is the new one's.
  package init?(at path: String, replacedBy output: AtomicFile, kind: BackupKind, password: SecretBytes) throws {
    guard !output.isStream, try IrreplaceableFile(at: path) == .backup else { return nil }
    let file = try FileDescriptor.open(path)
    defer { file.close() }
    let header = try namingFaults(in: "the backup \(path.printable), which was left alone") { try AgeReader(file.read) }
    self.path = path
    self.password = password
    contentLength = file.length.flatMap(header.plaintextLength)
    markedKind = try BackupKind.marked(in: header.stanzas)
    guard let found = try markedKind ?? kindOfContents() else {
      throw refusal("does not open with this password, so nothing tells what it holds")
    }
    guard found == kind else {
      throw refusal(found == .wallet ? "holds a wallet's contents, not an export" : "holds a keychain's export")
    }
  }

  /// Lends `body` the backup, unlocked. Nil if it has another password, or if it proves to be damaged.
  package func read<Value>(_ body: (AgeReader) throws -> Value) throws -> Value? {
    let file = try FileDescriptor.open(path)
    defer { file.close() }
    return try namingFaults(in: "the backup \(path.printable), which was left alone") { () -> Value? in
      let reader = try AgeReader(file.read)
      guard let fileKey = try password.tryingEachForm({ try ScryptPassphrase($0).unwrap(reader.stanzas) }) else {
        return nil
      }
      do {
        try reader.unlock(fileKey: fileKey)
        return try body(reader)
      } catch let error as EnclaveError where error.code == .verificationFailed {
        return nil
      }
    }
  }

  /// `reason` follows the backup's name.
  package func refusal(_ reason: String) -> EnclaveError {
    EnclaveError(
      .alreadyExists, "The backup \(path.printable) was left alone: it \(reason).", cause: .backupWouldBeLost,
      hint: "Write the new one under another name, and remove the old one once nothing in it is needed.")
  }

  private func kindOfContents() throws -> BackupKind? {
    var kind: BackupKind?
    let isWhole = try read { reader in
      try reader.readPayload { piece in
        if kind == nil { kind = BackupKind(contentsStartingWith: piece) }
      }
      return true
    }
    // Only a wallet's contents can be empty.
    return kind ?? (isWhole == true ? .wallet : nil)
  }
}

extension EnclaveError.Cause {
  package static let backupWouldBeLost: Self = Self("backup-would-be-lost")
}
