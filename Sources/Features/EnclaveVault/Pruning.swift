import EnclaveCoding
import EnclaveSystem
import FoundationEssentials

extension Vault.Blocking {
  /// Removes for good the revisions that were replaced over `age` ago, from one note or from all, and returns how many.
  ///
  /// The marks that name them are on the disk before any file goes, so it can be cut off.
  @discardableResult
  public func prune(_ name: String? = nil, olderThan age: Duration = .seconds(30 * 86_400)) throws -> Int {
    guard age >= .zero else { throw EnclaveError(.invalidArgument, "The age of what is pruned cannot be negative.") }
    var pruning = try Pruning(vault.open(), olderThan: age)
    var problems: [EnclaveError] = []
    if let name {
      let note = try pruning.open.note(name)
      guard !note.revisions.isEmpty else { throw note.fault ?? note.absent }
      try pruning.prune(note)
    } else {
      let scan = try NoteScan(pruning.open)
      problems = scan.problems.map(\.error)
      for note in try scan.histories() where note.problems.isEmpty {
        do { try pruning.prune(note) } catch let error as EnclaveError { problems.append(error) }
      }
    }
    try pruning.removeCopies().forEach(vault.warn)
    if let problem = problems.first {
      throw problem.prefixed("Every note was pruned but those with a fault, of which this is 1 of \(problems.count).")
    }
    return pruning.count
  }
}

/// One run of `prune`.
private struct Pruning {
  /// With these, a mark's heading is no longer than that of a revision with the most parents.
  private static let mostPerMark: Int = 900
  private static let mostSurvivors: Int = 90

  let open: OpenVault
  private let record: [UInt8]
  private let key: SecretBytes
  /// The latest date of a revision whose parents may go.
  private let cutoff: Int64
  /// What each note's marks name, by the note's identifier under each key.
  private var pruned: [[UInt8]: Set<[UInt8]>] = [:]
  private(set) var count: Int = 0

  init(_ open: OpenVault, olderThan age: Duration) throws {
    self.open = open
    (record, key) = try open.soleWritingKey(orElse: "nothing was pruned")
    cutoff = Int64(clamping: Int128(Date.now.milliseconds) - age.attoseconds / 1_000_000_000_000_000)
  }

  mutating func prune(_ note: NoteHistory) throws {
    try Cancellation.check()
    if let fault = note.fault { throw fault }
    let ordered = note.ordered
    let expired = expired(among: ordered, heads: note.heads)
    let gone = expired.union(note.pruned)
    guard !gone.isEmpty else { return }
    // What an earlier run left, and then the oldest first, so that what remains is always the newest.
    let places = Dictionary(ordered.enumerated().map { ($1.content.identifier, $0) }) { first, _ in first }
    let files = note.files.filter { gone.contains($0.content.identifier) }
      .sorted { places[$0.content.identifier, default: .max] > places[$1.content.identifier, default: .max] }
    if !files.isEmpty {
      // An older revision is the only copy of the note, should a current one not open.
      for head in note.heads { _ = try head.body() }
    }
    let oldestFirst = ordered.reversed().map(\.content.identifier).filter(expired.contains)
    let givenUp = expired.filter { note.revisions[$0] == nil }
    try mark(Array(givenUp) + oldestFirst, in: note)
    for file in files { try open.folder.remove(file) }
    count += Set(files.map(\.content.identifier)).count
    for identifier in try open.identifiers(ofNote: note.name) { pruned[identifier] = gone }
  }

  /// Returns a warning for each copy of a pruned revision that stays.
  func removeCopies() throws -> [EnclaveError] {
    guard !pruned.isEmpty else { return [] }
    var sweep = Sweep(open, leaving: "What was pruned may still be read from")
    try sweep.removeRevisions(
      claiming: { _, note in pruned[note] != nil }, ifSpare: { _ in true },
      unless: { pruned[$0.note]?.contains($0.content.identifier) != true })
    return sweep.warnings
  }

  /// The revisions that were replaced long enough ago, with all before them.
  private func expired(among ordered: [RevisionFile], heads: [RevisionFile]) -> Set<[UInt8]> {
    // An empty note may come of a failed pipe, so the last contents that it had are kept.
    let isEmptied = heads.contains { $0.isBlank && !$0.content.isDeletion }
    let headIdentifiers = Set(heads.map(\.content.identifier))
    let lastFull = ordered.firstIndex { !$0.isBlank && !headIdentifiers.contains($0.content.identifier) }
    let spared = Set(ordered.prefix(isEmptied ? lastFull.map { $0 + 1 } ?? 0 : 0).map(\.content.identifier))

    var expired: Set<[UInt8]> = []
    for file in ordered where file.content.date <= cutoff || expired.contains(file.content.identifier) {
      expired.formUnion(file.content.parents.filter { !spared.contains($0) })
    }
    return expired
  }

  private func mark(_ identifiers: [[UInt8]], in note: NoteHistory) throws {
    let unmarked = identifiers.filter { !note.pruned.contains($0) }
    let survivors = note.heads.prefix(Self.mostSurvivors).map(\.content.identifier)
    for start in stride(from: 0, to: unmarked.count, by: Self.mostPerMark) {
      let content = RevisionFile.Content(
        name: note.name, identifier: try randomBytes(count: RevisionFile.identifierLength), parents: survivors,
        isDeletion: false, date: Date.now.milliseconds, pruned: Array(unmarked[start...].prefix(Self.mostPerMark)))
      _ = try RevisionFile.add(content, body: [UInt8](), under: record, key: key, to: open.folder).body()
    }
  }
}
