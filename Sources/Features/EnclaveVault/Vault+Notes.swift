import EnclaveCoding
import FoundationEssentials

extension Vault.Blocking {
  /// Every note that is not deleted, and what could not be read.
  public func list() throws -> Vault.Listing {
    try vault.reading(warnsOfRecords: false) { open in
      let scan = try NoteScan(open)
      var problems = open.records.problems + scan.problems.map(\.error)
      let notes = try scan.histories().compactMap { history -> Vault.Note? in
        problems += history.allFaults.dropFirst(history.problems.count)
        let isIncomplete = history.fault != nil
        guard isIncomplete || !history.isDeleted else { return nil }
        return Vault.Note(name: history.name, current: history.heads.map(\.revision), isIncomplete: isIncomplete)
      }
      return Vault.Listing(notes: notes, problems: problems, isForked: open.records.current.count > 1)
    }
  }

  /// A note's contents. Throws `conflict` if edits were made apart, unless `revision` picks one.
  public func get(_ name: String, revision: String? = nil) throws -> Data {
    try secret(name, revision: revision).withUnsafeBytes { Data($0) }
  }

  /// Adds a revision of up to 64 MiB, which replaces `base`, or without it all that are there.
  @discardableResult
  public func put(_ contents: Data, as name: String, base: [String]? = nil) throws -> Vault.Revision {
    try contents.withUnsafeBytes { try append($0, to: name, base: base) }
  }

  package func put(secret: SecretBytes, as name: String, base: [String]?) throws -> Vault.Revision {
    try secret.withUnsafeBytes { try append($0, to: name, base: base) }
  }

  /// Adds a revision that marks the note as deleted. Its history stays readable.
  @discardableResult
  public func delete(_ name: String, base: [String]? = nil) throws -> Vault.Revision {
    try append(nil, to: name, base: base)
  }

  /// All of a note's readable revisions, each before those that it replaced.
  public func history(of name: String) throws -> [Vault.Revision] { try checkedHistory(of: name).revisions }

  package func checkedHistory(of name: String) throws -> (revisions: [Vault.Revision], isIncomplete: Bool) {
    let note = try vault.reading { open in
      let note = try open.note(name, checkingWhole: true)
      guard !note.revisions.isEmpty else { throw note.fault ?? open.absence(of: note) }
      return note
    }
    let faults = note.allFaults
    faults.forEach(vault.warn)
    return (note.ordered.map(\.revision), !faults.isEmpty)
  }

  package func secret(_ name: String, revision: String?) throws -> SecretBytes {
    let (note, contents) = try vault.reading { open in
      let note = try open.note(name)
      return (note, try Self.contents(of: note, revision: revision, in: open))
    }
    note.allFaults.forEach(vault.warn)
    return contents
  }

  private static func contents(of note: NoteHistory, revision: String?, in open: OpenVault) throws -> SecretBytes {
    if let file = try revision.map(note.revision) {
      guard !file.content.isDeletion else {
        throw EnclaveError(
          .notFound, "That revision is a deletion, and has no contents.", cause: .noteDeleted,
          hint: "The note's history has what it held.")
      }
      return try file.body()
    }
    // An older revision must never pass for the newest.
    if let fault = note.fault { throw fault }
    let heads = note.heads
    guard let head = heads.first, !note.isDeleted else { throw open.absence(of: note) }
    guard heads.count == 1 else {
      let revisions = heads.map { $0.revision.id + ($0.content.isDeletion ? " (a deletion)" : "") }.joined(
        separator: ", ")
      throw EnclaveError(
        .conflict, "The note \"\(note.name.printable)\" was edited in several places. Its revisions are \(revisions).",
        cause: .noteInConflict, hint: "Read each by its revision. The next edit settles it.")
    }
    return try head.body()
  }

  /// `contents` is nil for a deletion.
  private func append(_ contents: UnsafeRawBufferPointer?, to name: String, base: [String]?) throws -> Vault.Revision {
    let body = contents ?? UnsafeRawBufferPointer(start: nil, count: 0)
    guard body.count <= Vault.maximumNoteLength else { throw Vault.noteTooLarge }
    let (open, note) = try vault.reading { ($0, try $0.note(name)) }
    let (record, key) = try open.writingKey()
    // With a base, the edit replaces only what its author has named, and so needs no whole history.
    let fault = note.fault
    if let obstacle = base?.isEmpty == false ? note.problems.first : fault { throw obstacle }
    if contents == nil, fault == nil, note.isDeleted { throw open.absence(of: note) }
    let parents = try base.map(note.bases) ?? Set(note.heads.map(\.content.identifier))
    guard parents.count <= RevisionFile.maximumParents else {
      throw EnclaveError(
        .inputTooLarge, "One revision can replace up to \(RevisionFile.maximumParents) others.",
        cause: .tooManyParents, hint: "Name some as its base.")
    }
    let content = RevisionFile.Content(
      name: note.name, identifier: try randomBytes(count: RevisionFile.identifierLength),
      parents: Self.list(parents, givingUpGapsOf: note), isDeletion: contents == nil, date: Date.now.milliseconds)
    let written = try RevisionFile.add(content, body: body, under: record, key: key, to: open.folder)

    var after = note
    after.add(written, isUnderCurrentRecord: true)
    after.allFaults.forEach(vault.warn)
    if contents != nil, written.isBlank,
      let full = content.parents.first(where: { note.revisions[$0]?.isBlank == false })
    {
      vault.warn(
        EnclaveError(
          .malformedInput,
          "The note \"\(note.name.printable)\" is now empty. Its revision \(full.hex) has what it held.",
          cause: .noteEmptied, hint: "If whatever fed it failed, read that revision and put it back."))
    }
    return written.revision
  }

  /// The parents to store. Each missing revision is listed twice, as many as there is room for, which gives it up and
  /// keeps the format: should it arrive after all, it is an ordinary parent.
  private static func list(_ parents: Set<[UInt8]>, givingUpGapsOf note: NoteHistory) -> [[UInt8]] {
    let replaced = parents.union(note.missingParents)
    let lost = note.missing.filter(replaced.contains).prefix((RevisionFile.maximumParents - parents.count) / 2)
    return (Array(parents.union(lost)) + lost).sorted { $0.lexicographicallyPrecedes($1) }
  }
}

extension Vault {
  package static let noteTooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The note is over the limit of 64 MiB.", hint: "Keep larger files in a wallet.")
}
