import EnclaveCoding

/// A vault's records as they are now.
struct Records {
  /// Each costs a run of scrypt for every passphrase that is tried.
  private static let maximumSides: Int = 16

  let all: [Record]
  /// Those that none replaces. More than one is a fork; dates decide nothing.
  let current: [Record]
  /// Records that cannot be read. One of them may be the newest.
  let problems: [EnclaveError]

  init(in folder: VaultFolder) throws {
    var (all, problems): ([Record], [(file: HashedFile, error: EnclaveError)]) = ([], [])
    for file in try folder.recordFiles() {
      do { all.append(try file.reading { try Record(file) }) } catch let error as EnclaveError {
        if error.code != .notFound { problems.append((file, error)) }
      }
    }
    let replaced = Set(all.flatMap(\.ancestors))
    self.all = all
    current = all.filter { !replaced.contains($0.identifier) }
    self.problems = problems.filter { !replaced.contains($0.file.digest) }.map(\.error)
    guard !current.isEmpty else {
      throw self.problems.first
        ?? EnclaveError(
          .notFound, "There is no vault in \(folder.path.printable).",
          cause: .noVault, hint: "Make one, or let the sync finish.")
    }
    guard current.count <= Self.maximumSides else {
      throw EnclaveError(.inputTooLarge, "The vault has over \(Self.maximumSides) passphrases in force.")
    }
  }

  /// Why the disk did not give up a record. If nothing opens, that is the likely cause, and not the passphrase.
  var diskFailure: EnclaveError? { problems.first { $0.code == .inputOutput } }

  /// Those of removed records too.
  var knownIdentifiers: [[UInt8]] { Array(Set(all.flatMap { [$0.identifier] + $0.ancestors })) }
}
