import EnclaveCoding
import EnclaveSystem

extension Vault.Blocking {
  /// Encrypts every revision again under the current passphrase, then removes the older files. It can be cut off.
  ///
  /// A file goes only after its copy has been read back, records go last, and nothing goes while anything is unreadable.
  @discardableResult
  public func migrate() throws -> Int { try migrate(progress: nil) }

  /// `progress` is told the count of bytes done so far.
  package func migrate(progress: ((Int) -> Void)?) throws -> Int {
    var migration = try Migration(vault.open())
    try migration.copy(progress: progress)
    try migration.removeOldFiles().forEach(vault.warn)
    return migration.rewritten
  }
}

/// One run of `migrate`.
private struct Migration {
  private let open: OpenVault
  private let record: [UInt8]
  private let key: SecretBytes
  /// The file that each revision has under the current record, by its note's name and its identifier.
  private var copies: [String: [[UInt8]: RevisionFile]] = [:]
  private var superseded: [RevisionFile] = []
  private(set) var rewritten: Int = 0

  init(_ open: OpenVault) throws {
    self.open = open
    (record, key) = try open.soleWritingKey(orElse: "nothing was migrated")
  }

  mutating func copy(progress: ((Int) -> Void)?) throws {
    let scan = try NoteScan(open)
    var problems = scan.problems.map(\.error)
    var done = 0
    for note in try scan.histories() {
      var pending: [RevisionFile] = []
      for var file in note.files {
        guard open.isUnderCurrentRecord(file), !file.file.isConflictCopy else {
          pending.append(file)
          continue
        }
        try Cancellation.check()
        file.checkWhole()
        if let damage = file.damage { problems.append(damage) }
        copies[note.name, default: [:]][file.content.identifier] = file
      }
      // The newest is copied first and removed last, so that a machine which follows in order always has it.
      let places = Dictionary(note.ordered.enumerated().map { ($1.content.identifier, $0) }) { first, _ in first }
      pending.sort { places[$0.content.identifier, default: -1] < places[$1.content.identifier, default: -1] }
      for file in pending {
        try Cancellation.check()
        do { try copy(file) } catch let error as EnclaveError where error.cause == .fileRemoved {
          // Another migration, or a pruning, has dealt with it.
        } catch let error as EnclaveError where error.code != .inputOutput {
          problems.append(error)
        }
        done += file.length
        progress?(done)
      }
    }
    if let problem = problems.first {
      throw problem.prefixed("Nothing old was removed, as \(problems.count) of the files cannot be read.")
    }
  }

  /// Returns a warning for what an old passphrase may still open.
  func removeOldFiles() throws -> [EnclaveError] {
    for file in superseded.reversed() { try open.folder.remove(file) }
    let replaced = Set(open.sides.flatMap(\.ancestors))
    var sweep = Sweep(open, leaving: "An earlier passphrase may still open")
    try sweep.removeRevisions(claiming: { record, _ in replaced.contains(record) }, ifSpare: hasCopy)
    for file in try open.folder.recordFiles() where replaced.contains(file.digest) { try file.remove() }
    try sweep.removeRecords(replaced)
    return sweep.warnings
  }

  private mutating func copy(_ file: RevisionFile) throws {
    let (name, identifier) = (file.content.name, file.content.identifier)
    let body = try file.body()
    if copies[name]?[identifier] == nil {
      let copy = try RevisionFile.add(file.content, body: body, under: record, key: key, to: open.folder)
      copies[name, default: [:]][identifier] = copy
      rewritten += 1
    }
    guard try copies[name]?[identifier]?.body() == body else {
      throw EnclaveError(
        .verificationFailed, "The file \(file.file.path.printable) differs from another with the same revision.",
        hint: "Someone with an old passphrase may have written it. Move it out of the vault.")
    }
    if !open.isUnderCurrentRecord(file) { superseded.append(file) }
  }

  /// Whether all that `file` still holds is under the current record too.
  private func hasCopy(_ file: RevisionFile) throws -> Bool {
    guard let body = try copies[file.content.name]?[file.content.identifier]?.body() else { return false }
    return try file.damage != nil || file.body() == body
  }
}
