import EnclaveCoding
import EnclaveSystem

extension Vault {
  /// Ends an unlock, whatever state the vault's files are in. Where no record can be read, it ends those that it can
  /// find and then throws, since there may be another.
  public func lock() throws {
    let traces = RecordTraces(in: VaultFolder(path))
    try endUnlocks(traces)
    try requireReadableRecord(traces)
    for problem in traces.problems { warn(problem.prefixed("An unlock made through another copy may be running.")) }
  }

  /// Locks the vault, and deletes what `remember` kept. Returns false if there was nothing.
  ///
  /// Where a record cannot be read, it deletes what it can find, and throws if the home has a remembered key that may
  /// be this vault's. It never deletes one on a guess, as that may be the only way into another vault.
  @discardableResult
  public func forget() throws -> Bool {
    let traces = RecordTraces(in: VaultFolder(path))
    let locking = Result { try endUnlocks(traces) }
    let wasRemembered = try KeyCaches(self).forget(traces.identifiers)
    try locking.get()
    try requireReadableRecord(traces)

    guard !wasRemembered || !traces.problems.isEmpty, let others = try otherRememberedKeys() else {
      return wasRemembered
    }
    let hint = "Restore the vault's records and do this again, or remove the file of a key that is this vault's."
    if let problem = traces.problems.first {
      throw problem.prefixed("It cannot be told whether this vault's key is among \(others).").leading(hint: hint)
    }
    warn(
      EnclaveError(
        .notFound, "No remembered key fits this vault's records. If it has lost one, its key may be among \(others).",
        hint: "They may all be other vaults'. If not, restore the record and do this again."))
    return false
  }

  /// Whether a password could be of any use in opening the vault here. It is true where that cannot be told.
  package func mayTakePassword() throws -> Bool {
    let caches = KeyCaches(self)
    return try Records(in: VaultFolder(path)).knownIdentifiers.contains { record in
      do { return try caches.takesPassword(record) == true } catch { return true }
    }
  }

  private func endUnlocks(_ traces: RecordTraces) throws {
    let caches = KeyCaches(self)
    let steps: [() throws -> Void] = [{ try caches.lock(traces.identifiers) }, caches.lockHere]
    try steps.tryingAll { try $0() }
    if let blindSpot = enclave.volatileStore.blindSpot { throw blindSpot.prefixed("The vault may still be unlocked.") }
  }

  private func requireReadableRecord(_ traces: RecordTraces) throws {
    guard let failure = traces.failure else { return }
    let done =
      traces.identifiers.isEmpty ? "Only an unlock made through this path was ended." : "What was found is gone."
    throw failure.prefixed("\(done) This machine may hold another key of the vault.").leading(
      hint: "Name any sound copy of the vault. A restart ends every unlock, and remembered keys are the files in "
        + "\(enclave.paths.rememberedVaults.printable).")
  }

  /// The home's remembered keys, in words. Nil if it has none.
  private func otherRememberedKeys() throws -> String? {
    let folder = enclave.paths.rememberedVaults
    let names = try Files.exists(folder) ? Files.list(folder).filter { $0.hasSuffix(".key") } : []
    guard !names.isEmpty else { return nil }
    return "those in \(folder.printable): \(names.prefix(8).joined(separator: ", ").printable)"
      + (names.count > 8 ? " and more" : "")
  }
}

/// Every record that a vault's folder shows any sign of, which are the names that its caches can have.
private struct RecordTraces {
  let identifiers: [[UInt8]]
  /// Records that cannot be read, and so may replace others of which there is no sign.
  let problems: [EnclaveError]
  /// Why no record at all can be read.
  let failure: EnclaveError?

  init(in folder: VaultFolder) {
    var identifiers = Set((try? folder.namedRecords()) ?? [])
    // A record may be gone while its revisions are here. Those of one folder are all under one record.
    for note in (try? folder.noteFolders()) ?? [] {
      for file in (try? folder.revisionFiles(in: note)) ?? [] {
        let start = try? HashedFile.peek(RevisionFile.longestStart, at: file.path).start
        guard let claims = try? RevisionFile.claims(in: start ?? []), claims.note == note.note else { continue }
        identifiers.insert(claims.record)
        break
      }
    }
    do {
      let records = try Records(foundIn: folder)
      identifiers.formUnion(records.knownIdentifiers)
      problems = records.problems
      failure = records.all.isEmpty ? records.problems.first ?? Records.noVault(in: folder) : nil
    } catch {
      problems = []
      failure = error as? EnclaveError ?? EnclaveError(.internalError, "The vault's records could not be read.")
    }
    self.identifiers = Array(identifiers)
  }
}
