import EnclaveCoding

extension Vault.Blocking {
  /// Encrypts every revision again under the current passphrase, then removes the older files. It can be cut off.
  ///
  /// A file goes only after its copy has been read back, records go last, and nothing goes while anything is unreadable.
  @discardableResult
  public func migrate() throws -> Int { try migrate(progress: nil) }

  /// `progress` is told the count of bytes done so far.
  package func migrate(progress: ((Int) -> Void)?) throws -> Int {
    var done = 0
    let open = try vault.open()
    guard open.records.current.count == 1 else {
      throw EnclaveError(
        .conflict, "The vault's passphrase was changed in two places, so nothing was migrated.",
        cause: .vaultForked, hint: "Change the passphrase, giving both, to join them.")
    }
    let (record, key) = try open.writingKey()
    var (superseded, problems, rewritten): ([(note: [UInt8], file: HashedFile)], [EnclaveError], Int) = ([], [], 0)
    for note in try open.folder.notes() {
      let (files, unreadable) = try open.read(note, checkingWhole: true)
      problems += unreadable
      guard let first = files.first, !files.allSatisfy(open.isUnderCurrentRecord) else { continue }
      let existing = try open.read(RevisionFile.note(first.content.name, under: key), checkingWhole: false).files
      var copies = Dictionary(existing.map { ($0.content.identifier, $0) }) { first, _ in first }
      for file in files where !open.isUnderCurrentRecord(file) {
        do {
          let body = try file.body()
          if copies[file.content.identifier] == nil {
            copies[file.content.identifier] = try RevisionFile.add(
              file.content, body: body, under: record, key: key, to: open.folder)
            rewritten += 1
          }
          guard try copies[file.content.identifier]?.body() == body else {
            throw EnclaveError(
              .verificationFailed, "The file \(file.file.path.printable) differs from another with the same revision.",
              hint: "Someone with an old passphrase may have written it. Move it out of the vault.")
          }
          superseded.append((note, file.file))
          done += body.count
          progress?(done)
        } catch let error as EnclaveError where error.code != .inputOutput {
          problems.append(error)
        }
      }
    }
    if let problem = problems.first {
      throw problem.prefixed("Nothing old was removed, as \(problems.count) of the files cannot be read.")
    }
    for (note, file) in superseded {
      try file.remove()
      open.folder.removeIfEmpty(note: note)
    }
    let replaced = Set(open.sides.flatMap(\.ancestors))
    for file in try open.folder.recordFiles() where replaced.contains(file.digest) { try file.remove() }
    return rewritten
  }
}
