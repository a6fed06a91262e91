import EnclaveSystem

/// The headings of a vault's revisions, read while a migration, a pruning or a sync may be moving them.
///
/// Whoever removes a file has first written what takes its place. So what one pass over the folders misses, the next
/// one finds, and there are always two, and more for as long as files vanish under them.
struct NoteScan {
  /// A file by what its name promises, which its conflict copies share.
  private struct Place: Hashable {
    let note: [UInt8]
    let digest: [UInt8]
  }

  private static let mostPasses: Int = 100

  private let vault: OpenVault
  private let checksWhole: Bool
  private var visited: Set<String> = []
  private var files: [Place: RevisionFile] = [:]
  private var failures: [Place: EnclaveError] = [:]

  /// Reads the folders of `notes`, or of all. With `checkingWhole`, it checks all of each file against its name.
  init(_ vault: OpenVault, notes: [[UInt8]]? = nil, checkingWhole: Bool = false) throws {
    self.vault = vault
    checksWhole = checkingWhole
    _ = try pass(over: notes)
    for _ in 1..<Self.mostPasses {
      if try pass(over: notes) { return }
    }
    throw EnclaveError(
      .inputOutput, "The vault's files keep being removed while they are read.", hint: "Let the sync finish.")
  }

  /// An error for each file or folder that cannot be read at all, unless a conflict copy makes up for it.
  var problems: [(note: [UInt8], error: EnclaveError)] {
    failures.filter { files[$0.key] == nil }.map { (note: $0.key.note, error: $0.value) }
      .sorted { $0.error.message < $1.error.message }
  }

  /// In order of name.
  func histories() throws -> [NoteHistory] {
    var histories: [String: NoteHistory] = [:]
    for file in files.values.sorted(by: { $0.file.name < $1.file.name }) {
      let name = file.content.name
      histories[name, default: NoteHistory(name: name)].add(
        file, isUnderCurrentRecord: vault.isUnderCurrentRecord(file))
    }
    let problems = Dictionary(grouping: self.problems) { $0.note }
    return try histories.values.sorted { $0.name < $1.name }.map { history in
      guard !problems.isEmpty else { return history }
      var history = history
      history.problems = try vault.identifiers(ofNote: history.name).flatMap { problems[$0] ?? [] }.map(\.error)
      return history
    }
  }

  /// Reads the files that no earlier pass has. Returns false if one was gone before it could be read.
  private mutating func pass(over notes: [[UInt8]]?) throws -> Bool {
    var isSteady = true
    for folder in try vault.folder.noteFolders(of: notes) {
      var listed: [HashedFile] = []
      do { listed = try vault.folder.revisionFiles(in: folder) } catch let error as EnclaveError {
        failures[Place(note: folder.note, digest: [])] = error
      }
      for file in listed where visited.insert(file.name).inserted {
        try Cancellation.check()
        if try !read(file, in: folder.note) {
          visited.remove(file.name)
          isSteady = false
        }
      }
    }
    return isSteady
  }

  /// Returns false if the file is gone.
  private mutating func read(_ file: HashedFile, in note: [UInt8]) throws -> Bool {
    let place = Place(note: note, digest: file.digest)
    let hasWhole = files[place].map { $0.damage == nil } ?? false
    if hasWhole && file.isConflictCopy { return true }
    do {
      var revision = try vault.read(file, in: note)
      if checksWhole { revision.checkWhole() }
      if revision.damage == nil || !hasWhole { files[place] = revision }
    } catch let error as EnclaveError {
      guard error.code != .notFound else { return false }
      let mayBeWhole = [.inputOutput, .newerFormat].contains(error.code)
      if !file.isConflictCopy || mayBeWhole { failures[place] = error }
    }
    return true
  }
}
