import EnclaveSystem

/// A vault with its keys at hand, for one operation.
struct OpenVault {
  let folder: VaultFolder
  let records: Records
  /// The current records that are open. Outside a fork there is one.
  let sides: [Record]
  let keys: VaultKeys

  /// Where writes go. A record that cannot be read may be a newer passphrase, which the old one must not outlive.
  func writingKey() throws -> (record: [UInt8], key: SecretBytes) {
    if let problem = records.problems.first { throw problem }
    guard let record = sides.first?.identifier, let key = keys[record] else {
      throw EnclaveError(.internalError, "A vault was opened with no key.")
    }
    return (record, key)
  }

  /// One note, found by one HMAC for each key. Every file of it is checked against its name.
  func note(_ name: String) throws -> NoteHistory {
    var history = NoteHistory(name: try Self.normalized(name))
    for key in keys.values {
      let (files, problems) = try read(RevisionFile.note(history.name, under: key), checkingWhole: true)
      for file in files { history.add(file, isUnderCurrentRecord: isUnderCurrentRecord(file)) }
      history.problems += problems
    }
    return history
  }

  /// The readable revisions in one note's folder, and an error for each other file.
  func read(_ note: [UInt8], checkingWhole: Bool) throws -> (files: [RevisionFile], problems: [EnclaveError]) {
    var (files, problems): ([RevisionFile], [EnclaveError]) = ([], [])
    func collecting(_ read: () throws -> Void) throws {
      try Cancellation.check()
      do { try read() } catch let error as EnclaveError { problems.append(error) }
    }
    try collecting {
      for file in try folder.revisionFiles(of: note) {
        try collecting {
          let revision = try file.reading { try RevisionFile(file, in: note, keys: keys, missingKey: missingKey) }
          if checkingWhole { try revision.requireWhole() }
          files.append(revision)
        }
      }
    }
    return (files, problems)
  }

  func isUnderCurrentRecord(_ file: RevisionFile) -> Bool { sides.contains { $0.identifier == file.record } }

  private func missingKey(of record: [UInt8]) -> EnclaveError {
    records.knownIdentifiers.contains(record)
      ? EnclaveError(
        .malformedInput, "It is under another of the vault's passphrases.",
        cause: .underOtherPassphrase, hint: "Give that one too.")
      : EnclaveError(
        .malformedInput, "Its passphrase record \(record.prefix(8).hex) has not arrived.", hint: "Let the sync finish.")
  }

  private static func normalized(_ name: String) throws -> String {
    let limit = 1024
    let bytes =
      name.utf8.count <= 4 * limit ? SecretBytes(name).normalizedToNFC().withUnsafeBytes(Array.init) : Array(name.utf8)
    guard bytes.count <= limit else {
      throw EnclaveError(.inputTooLarge, "A note's name is over the limit of \(limit) bytes.")
    }
    guard !bytes.isEmpty, !bytes.contains(0) else {
      throw EnclaveError(.invalidArgument, "A note's name cannot be empty, or hold NUL.")
    }
    return String(decoding: bytes, as: UTF8.self)
  }
}
