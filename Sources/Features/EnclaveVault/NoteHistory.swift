import EnclaveCoding

/// The revisions of one note, gathered from its folder under each of the vault's keys.
struct NoteHistory {
  let name: String
  /// Files in its folders that cannot be read at all, so that any of them may be the newest revision.
  var problems: [EnclaveError] = []
  /// Every file that was added, with copies, prune marks and what those have pruned.
  private(set) var files: [RevisionFile] = []
  private(set) var revisions: [[UInt8]: RevisionFile] = [:]
  /// What the prune marks name. A sync may bring such a file back, and it then counts for nothing.
  private(set) var pruned: Set<[UInt8]> = []
  /// What was current when the note was pruned.
  private var survivors: Set<[UInt8]> = []
  private var trust: [[UInt8]: Int] = [:]

  init(name: String) { self.name = name }

  /// Of several files with one revision, one under a current record is kept, since an old passphrase can forge the
  /// others; and among equals, one that is whole.
  mutating func add(_ file: RevisionFile, isUnderCurrentRecord: Bool) {
    files.append(file)
    let identifier = file.content.identifier
    guard file.content.pruned.isEmpty else {
      pruned.formUnion(file.content.pruned)
      survivors.formUnion(file.content.parents)
      for gone in file.content.pruned { revisions[gone] = nil }
      return
    }
    let level = (isUnderCurrentRecord ? 2 : 0) + (file.damage == nil ? 1 : 0)
    guard !pruned.contains(identifier), level >= trust[identifier, default: 0] else { return }
    revisions[identifier] = file
    trust[identifier] = level
  }

  /// The revisions that none replaces.
  var heads: [RevisionFile] {
    let replaced = Set(revisions.values.flatMap(\.content.parents))
    return Self.newestFirst(revisions.values.filter { !replaced.contains($0.content.identifier) })
  }

  /// Two deletions made apart agree, and so are no conflict.
  var isDeleted: Bool { heads.allSatisfy(\.content.isDeletion) }

  /// Replaced revisions that are not here, and that no later one has given up.
  var missingParents: [[UInt8]] { missing(among: Set(revisions.values.flatMap(\.content.parents))) }

  /// The same, with those that a prune mark says were current.
  var missing: [[UInt8]] { missing(among: survivors.union(revisions.values.flatMap(\.content.parents))) }

  /// Why the newest revision cannot be known for sure, or cannot be read.
  var fault: EnclaveError? { problems.first ?? heads.compactMap(\.damage).first ?? gap }

  /// Even with one head, a gap may be a sync that has brought only some of the files, and not yet the newest.
  var gap: EnclaveError? {
    guard let first = missing.first else { return nil }
    let ends = heads.map(\.content.identifier) + Set(missing).subtracting(missingParents)
    let listed = ends.prefix(8).map(\.hex).joined(separator: ", ") + (ends.count > 8 ? " and more" : "")
    return EnclaveError(
      .malformedInput, "The note \"\(name.printable)\" lacks its revision \(first.hex). Nothing replaces \(listed).",
      cause: .revisionMissing,
      hint: "Let the sync finish. If it is lost for good, read by revision, and write with those as the base.")
  }

  /// Everything that is wrong with its files, whether or not that keeps the newest revision from being read.
  var allFaults: [EnclaveError] {
    problems + files.compactMap(\.damage) + (problems.isEmpty ? [gap].compactMap { $0 } : [])
  }

  /// Each revision before its parents, and otherwise by date.
  var ordered: [RevisionFile] {
    let oldestFirst = Array(Self.newestFirst(Array(revisions.values)).reversed())
    let places = Dictionary(oldestFirst.enumerated().map { ($1.content.identifier, $0) }) { first, _ in first }
    let parents = oldestFirst.map { $0.content.parents.compactMap { places[$0] } }
    var childrenLeft = [Int](repeating: 0, count: oldestFirst.count)
    for parent in parents.joined() { childrenLeft[parent] += 1 }

    // Kept in order, so that its last is the newest that has no child left.
    var ready = oldestFirst.indices.filter { childrenLeft[$0] == 0 }
    var result: [RevisionFile] = []
    while let next = ready.popLast() {
      result.append(oldestFirst[next])
      for parent in parents[next] {
        childrenLeft[parent] -= 1
        if childrenLeft[parent] == 0 { ready.insertInOrder(parent) }
      }
    }
    return result
  }

  /// Takes a whole identifier, or at least 8 digits from the start of just one.
  func revision(_ text: String) throws -> RevisionFile {
    guard let file = Self.match(text, in: revisions.keys).flatMap({ revisions[$0] }) else { throw unknown(text) }
    return file
  }

  /// The same for the bases of an edit, which may since have been pruned or lost.
  func bases(_ texts: [String]) throws -> Set<[UInt8]> {
    let known = pruned.union(revisions.keys).union(missing)
    return Set(
      try texts.map { text in
        if let whole = [UInt8](hex: text), known.contains(whole) { return whole }
        guard let identifier = Self.match(text, in: known) else { throw unknown(text) }
        return identifier
      })
  }

  var absent: EnclaveError {
    EnclaveError(
      .notFound, "There is no note \"\(name.printable)\"\(revisions.isEmpty ? "" : ": it was deleted").",
      cause: revisions.isEmpty ? .noSuchNote : .noteDeleted,
      hint: revisions.isEmpty ? "Check its name." : "Its history has what it held.")
  }

  private func missing(among named: Set<[UInt8]>) -> [[UInt8]] {
    var absent = named.filter { revisions[$0] == nil && !pruned.contains($0) }
    guard !absent.isEmpty else { return [] }
    for file in revisions.values {
      var seen: Set<[UInt8]> = []
      for parent in file.content.parents where !seen.insert(parent).inserted { absent.remove(parent) }
    }
    return absent.sorted { $0.lexicographicallyPrecedes($1) }
  }

  private func unknown(_ text: String) -> EnclaveError {
    let reason = Self.match(text, in: pruned) == nil ? "" : ": it was pruned"
    return problems.first
      ?? EnclaveError(
        .notFound, "The note \"\(name.printable)\" has no revision \(String(text.prefix(40)).printable)\(reason).",
        cause: .noSuchRevision, hint: "The note's history lists its revisions.")
  }

  private static func match(_ text: String, in identifiers: some Sequence<[UInt8]>) -> [UInt8]? {
    guard text.utf8.count >= 8 else { return nil }
    let start = text.lowercased()
    let matches = identifiers.filter { $0.hex.hasPrefix(start) }
    return matches.count == 1 ? matches.first : nil
  }

  private static func newestFirst(_ files: [RevisionFile]) -> [RevisionFile] {
    files.sorted {
      $0.content.date == $1.content.date
        ? $1.content.identifier.lexicographicallyPrecedes($0.content.identifier) : $0.content.date > $1.content.date
    }
  }
}

extension [Int] {
  fileprivate mutating func insertInOrder(_ value: Int) {
    var (low, high) = (0, count)
    while low < high {
      let middle = (low + high) / 2
      if self[middle] < value { low = middle + 1 } else { high = middle }
    }
    insert(value, at: low)
  }
}
