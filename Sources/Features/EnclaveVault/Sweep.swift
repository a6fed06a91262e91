import EnclaveCoding
import EnclaveSystem
import Glibc

/// Finds the copies of a vault's files that would undo a migration or a pruning. Each sync tool names them in its own
/// way, so they are known by what they hold.
///
/// A copy among the notes and records is removed if nothing is lost with it. Any other is left and named: a folder such
/// as Syncthing's `.stversions` is there because its owner wants old files kept.
struct Sweep {
  /// A file that starts as a vault's files do.
  private struct Found {
    /// The path inside the vault.
    let name: String
    /// The file or folder, at the top of the vault, that it is in.
    let top: String
    /// Nil for a record.
    let claims: (record: [UInt8], note: [UInt8])?

    var isAmongOurs: Bool {
      name != top && ["notes", "records"].contains { top == $0 || VaultFolder.isConflictCopy(top, of: $0) }
    }
  }

  private let open: OpenVault
  private let consequence: String
  private var found: [Found] = []
  private var left: [Found] = []
  private var failures: [EnclaveError] = []

  /// `consequence` starts each warning, and is followed by what was left.
  init(_ open: OpenVault, leaving consequence: String) {
    self.open = open
    self.consequence = consequence
    for top in names(in: "") { search(top, under: top) }
  }

  /// One for each file that was left among the notes and records, and one for each other place.
  var warnings: [EnclaveError] {
    let single = left.filter(\.isAmongOurs).map {
      EnclaveError(
        .conflict, "\(consequence) \(path($0.name).printable). It was left, as it may be the only copy of an edit.",
        hint: "Let the sync finish, and do this again. If it stays, move it out of the vault.")
    }
    let places = Dictionary(grouping: left.filter { !$0.isAmongOurs }, by: \.top).sorted { $0.key < $1.key }
    let kept = places.map { top, files in
      EnclaveError(
        .conflict, "\(consequence) \(path(top).printable), which holds \(files.count) of the vault's old files.",
        hint: "It was left, as it is no part of the vault. Remove them there, and wherever the sync keeps versions.")
    }
    return single + kept + failures
  }

  /// Goes through the revisions whose record and note `isSuspect`. `isSpare` says whether one can go, and `isWanted`
  /// whether it is in order for one to stay.
  mutating func removeRevisions(
    claiming isSuspect: ([UInt8], [UInt8]) -> Bool, ifSpare isSpare: (RevisionFile) throws -> Bool,
    unless isWanted: (RevisionFile) -> Bool = { _ in false }
  ) throws {
    for entry in found {
      guard let claims = entry.claims, isSuspect(claims.record, claims.note) else { continue }
      try Cancellation.check()
      do {
        let revision = try open.read(hashed(entry), in: claims.note)
        if isWanted(revision) { continue }
        if try entry.isAmongOurs && isSpare(revision) { try open.folder.remove(revision) } else { left.append(entry) }
      } catch let error as EnclaveError {
        if error.code != .notFound { left.append(entry) }
      }
    }
  }

  /// Removes the copies of these records. One that is unknown may be part of an old record, or all there is of a new.
  mutating func removeRecords(_ replaced: Set<[UInt8]>) throws {
    let current = Set(open.records.current.map(\.identifier))
    for entry in found where entry.claims == nil {
      do {
        let file = try hashed(entry)
        if current.contains(file.digest) { continue }
        if entry.isAmongOurs && replaced.contains(file.digest) { try file.remove() } else { left.append(entry) }
      } catch let error as EnclaveError {
        if error.code != .notFound { left.append(entry) }
      }
    }
  }

  private func path(_ name: String) -> String { "\(open.folder.path)/\(name)" }

  /// The file, with the digest that it really has.
  private func hashed(_ entry: Found) throws -> HashedFile {
    let content = try Files.readStored(path(entry.name), limit: Vault.maximumNoteLength + 2 * RevisionFile.longestStart)
    return HashedFile(vault: open.folder.path, name: entry.name, digest: try HashAlgorithm.sha256.hash(content))
  }

  private mutating func search(_ name: String, under top: String) {
    // No other link is followed: it could lead to someone's backup, or round in a circle.
    let followsLinks = name == "notes" || name == "records"
    var status = stat()
    guard (followsLinks ? stat(path(name), &status) : lstat(path(name), &status)) == 0 else {
      if errno != ENOENT { report(EnclaveError.system(errno, "examine \(path(name))")) }
      return
    }
    if status.isDirectory {
      for child in names(in: name) { search("\(name)/\(child)", under: top) }
    }
    guard status.isRegularFile else { return }
    do {
      let start = try HashedFile.peek(RevisionFile.longestStart, at: path(name)).start
      if FileHeading.record.starts(start) { found.append(Found(name: name, top: top, claims: nil)) }
      // A revision that ends within its heading holds nothing that is secret.
      if let claims = try? RevisionFile.claims(in: start) { found.append(Found(name: name, top: top, claims: claims)) }
    } catch { report(error) }
  }

  private mutating func names(in folder: String) -> [String] {
    do { return try open.folder.names(in: folder) } catch {
      report(error)
      return []
    }
  }

  private mutating func report(_ error: any Error) {
    guard let error = error as? EnclaveError, error.code != .notFound else { return }
    failures.append(error.prefixed("A copy of an old file may have been missed."))
  }
}
