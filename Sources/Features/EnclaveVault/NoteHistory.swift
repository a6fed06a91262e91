import EnclaveCoding

/// The revisions of one note, gathered from its folder under each of the vault's keys.
struct NoteHistory {
  let name: String
  /// Files in its folders that cannot be read.
  var problems: [EnclaveError] = []
  private(set) var revisions: [[UInt8]: RevisionFile] = [:]

  init(name: String) { self.name = name }

  /// Of several files with one revision, one under a current record is kept: an old passphrase can forge the others.
  mutating func add(_ file: RevisionFile, isUnderCurrentRecord: Bool) {
    if isUnderCurrentRecord || revisions[file.content.identifier] == nil { revisions[file.content.identifier] = file }
  }

  /// The revisions that none replaces.
  var heads: [RevisionFile] {
    let replaced = Set(revisions.values.flatMap(\.content.parents))
    return Self.newestFirst(revisions.values.filter { !replaced.contains($0.content.identifier) })
  }

  /// Two deletions made apart agree, and so are no conflict.
  var isDeleted: Bool { heads.allSatisfy(\.content.isDeletion) }

  /// Why the newest revision cannot be known for sure.
  var fault: EnclaveError? {
    if let problem = problems.first { return problem }
    let missing = revisions.values.flatMap(\.content.parents).filter { revisions[$0] == nil }.map(\.hex).min()
    return missing.map {
      EnclaveError(
        .malformedInput, "The note \"\(name.printable)\" lacks its revision \($0).",
        cause: .revisionMissing,
        hint:
          "Let the sync finish. If it is lost for good, read the newest by its revision, and put that under another name."
      )
    }
  }

  /// Each revision before its parents, and otherwise by date.
  var ordered: [RevisionFile] {
    var children = revisions.values.flatMap(\.content.parents).reduce(into: [[UInt8]: Int]()) {
      $0[$1, default: 0] += 1
    }
    var (ready, result) = (heads, [RevisionFile]())
    while !ready.isEmpty {
      let next = ready.removeFirst()
      result.append(next)
      var freed: [RevisionFile] = []
      for parent in next.content.parents {
        children[parent, default: 1] -= 1
        if children[parent] == 0, let file = revisions[parent] { freed.append(file) }
      }
      if !freed.isEmpty { ready = Self.newestFirst(ready + freed) }
    }
    return result
  }

  /// Takes a whole identifier, or at least 8 digits from the start of just one.
  func revision(_ text: String) throws -> RevisionFile {
    let matches = revisions.values.filter {
      text.utf8.count >= 8 && $0.content.identifier.hex.hasPrefix(text.lowercased())
    }
    guard let match = matches.first, matches.count == 1 else {
      throw problems.first
        ?? EnclaveError(
          .notFound, "The note \"\(name.printable)\" has no revision \(String(text.prefix(40)).printable).",
          cause: .noSuchRevision, hint: "The note's history lists its revisions.")
    }
    return match
  }

  var absent: EnclaveError {
    EnclaveError(
      .notFound, "There is no note \"\(name.printable)\"\(revisions.isEmpty ? "" : ": it was deleted").",
      cause: revisions.isEmpty ? .noSuchNote : .noteDeleted,
      hint: revisions.isEmpty ? "Check its name." : "Its history has what it held.")
  }

  private static func newestFirst(_ files: [RevisionFile]) -> [RevisionFile] {
    files.sorted { ($0.content.date, $0.content.identifier.hex) > ($1.content.date, $1.content.identifier.hex) }
  }
}
