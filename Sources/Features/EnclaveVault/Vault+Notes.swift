import EnclaveCoding
import FoundationEssentials

extension Vault.Blocking {
  /// Every note that is not deleted, and what could not be read.
  public func list() throws -> Vault.Listing {
    let open = try vault.open()
    var (histories, faulty): ([String: NoteHistory], Set<[UInt8]>) = ([:], [])
    var problems = open.records.problems
    for note in try open.folder.notes() {
      let (files, unreadable) = try open.read(note, checkingWhole: false)
      for file in files {
        let name = file.content.name
        histories[name, default: NoteHistory(name: name)].add(
          file, isUnderCurrentRecord: open.isUnderCurrentRecord(file))
      }
      if !unreadable.isEmpty { faulty.insert(note) }
      problems += unreadable
    }
    let notes = try histories.values.sorted { $0.name < $1.name }.compactMap { history -> Vault.Note? in
      let hasBadFile =
        try !faulty.isEmpty
        && open.keys.values.contains { faulty.contains(try RevisionFile.note(history.name, under: $0)) }
      let gap = history.fault
      if let gap, !hasBadFile { problems.append(gap) }
      let isIncomplete = hasBadFile || gap != nil
      guard isIncomplete || !history.isDeleted else { return nil }
      return Vault.Note(name: history.name, current: history.heads.map(\.revision), isIncomplete: isIncomplete)
    }
    return Vault.Listing(notes: notes, problems: problems, isForked: open.records.current.count > 1)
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
  public func history(of name: String) throws -> [Vault.Revision] { try history(andFaultOf: name).revisions }

  package func history(andFaultOf name: String) throws -> (revisions: [Vault.Revision], fault: EnclaveError?) {
    let note = try vault.open().note(name)
    guard !note.revisions.isEmpty else { throw note.fault ?? note.absent }
    return (note.ordered.map(\.revision), note.fault)
  }

  package func secret(_ name: String, revision: String?) throws -> SecretBytes {
    let note = try vault.open().note(name)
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
    guard let head = heads.first, !note.isDeleted else { throw note.absent }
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
    let open = try vault.open()
    let (note, (record, key)) = (try open.note(name), try open.writingKey())
    if let fault = note.fault { throw fault }
    if contents == nil, note.isDeleted { throw note.absent }
    let parents = Set(try (base?.map(note.revision) ?? note.heads).map(\.content.identifier))
    guard parents.count <= RevisionFile.maximumParents else {
      throw EnclaveError(
        .inputTooLarge, "One revision can replace up to \(RevisionFile.maximumParents) others.",
        cause: .tooManyParents, hint: "Name some as its base.")
    }
    let content = RevisionFile.Content(
      name: note.name, identifier: try randomBytes(count: RevisionFile.identifierLength),
      parents: parents.sorted { $0.lexicographicallyPrecedes($1) }, isDeletion: contents == nil,
      date: Date.now.milliseconds)
    return try RevisionFile.add(content, body: body, under: record, key: key, to: open.folder).revision
  }
}

extension Vault {
  package static let noteTooLarge: EnclaveError = EnclaveError(
    .inputTooLarge, "The note is over the limit of 64 MiB.", hint: "Keep larger files in a wallet.")
}
