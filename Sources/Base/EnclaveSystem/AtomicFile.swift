internal import CEnclaveSystem
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials
import Glibc

/// A file that appears whole when committed, and otherwise not at all.
///
/// A symbolic link stays, and its target is replaced. A pipe, a device or a descriptor such as /dev/stdout is written
/// to as the bytes come, so nothing can be taken back there.
package final class AtomicFile {
  private enum Draft {
    /// Has no name yet, so not even `kill -9` can leave it behind.
    case unnamed
    case named(NamedDraft)
    case stream
  }

  private static let writebackLength: Int = 8 << 20

  private let file: FileDescriptor
  private let destination: String
  private let replacing: Bool
  /// Nil once committed, or after a failed write.
  private var draft: Draft?
  private var lengthSinceWriteback: Int = 0

  /// Fails now, before any work is spent, if the file cannot be made. The umask narrows `mode`, and so do the
  /// permissions of a file that is replaced.
  package convenience init(path: String, mode: mode_t, replacing: Bool) throws {
    try self.init(path: path, mode: mode, replacing: replacing, acceptsStreams: true)
  }

  init(path: String, mode: mode_t, replacing: Bool, acceptsStreams: Bool, prefersUnnamed: Bool = true) throws {
    try Files.validate(path)
    self.replacing = replacing
    var status = stat()
    // The kernel follows the links first, so that its rules on links in shared folders hold.
    let exists = stat(path, &status) == 0
    guard exists || errno == ENOENT else { throw EnclaveError.system(errno, "write \(path)") }
    guard !status.isDirectory, path.utf8.last != Files.slash else { throw EnclaveError.system(EISDIR, "write \(path)") }
    destination = Files.followingLinks(path)

    if acceptsStreams, let inherited = try FileDescriptor.inherited(as: destination) {
      (file, draft) = (try FileDescriptor(rawValue: inherited.rawValue, name: path).duplicate(), .stream)
    } else if acceptsStreams, exists, status.isStream || (replacing && !status.isRegularFile) {
      (file, draft) = (try FileDescriptor.open(path, flags: O_WRONLY), .stream)
    } else if !replacing, exists || destination != path {
      throw EnclaveError.alreadyExists(path)
    } else if exists, !status.isRegularFile {
      throw EnclaveError(
        .inputOutput, "Could not replace \(path.printable): it is not a regular file.", hint: "Move it out of the way.")
    } else {
      let mode = exists ? mode & (status.st_mode | 0o600) : mode
      let (opened, draft) = try Self.openDraft(
        beside: destination, mode: mode, isOutput: acceptsStreams, prefersUnnamed: prefersUnnamed)
      (file, self.draft) = (FileDescriptor(rawValue: opened, name: path), draft)
    }
  }

  deinit {
    discard()
    file.close()
  }

  package var isTerminal: Bool { file.isTerminal }

  /// Whether what is written reaches a reader at once.
  package var isStream: Bool { if case .stream = draft { true } else { false } }

  package var isReadyToWrite: Bool { file.isReadyToWrite }

  package func write(_ bytes: some ContiguousBytes) throws {
    _ = try openDraft()
    do {
      try file.write(bytes)
    } catch {
      discard()
      throw error
    }
    // Otherwise the disk would sit idle until the sync at the end.
    lengthSinceWriteback += bytes.withUnsafeBytes { $0.count }
    guard lengthSinceWriteback >= Self.writebackLength, !isStream else { return }
    enclave_start_writeback(file.rawValue)
    lengthSinceWriteback = 0
  }

  /// Puts what was written on the disk, still without its name, so that `commit` has little left that can fail.
  package func synchronize() throws {
    do { if !isStream { try file.synchronize() } } catch {
      // After a failed sync, a second one can succeed with the data lost.
      discard()
      throw error
    }
  }

  /// Gives the file its name, and returns once both are on the disk.
  package func commit() throws {
    let finished = try openDraft()
    defer { discard() }
    switch finished {
    case .stream:
      return
    case .named(let temporary):
      try file.synchronize()
      try move(temporary.path)
    case .unnamed:
      try file.synchronize()
      if try !link(as: destination) { try replaceDestination() }
    }
    try Files.synchronize(directory: Files.parent(of: destination))
  }

  private func openDraft() throws -> Draft {
    guard let draft else {
      throw EnclaveError(.internalError, "The file \(file.name.printable) was used after it had been finished.")
    }
    return draft
  }

  private func discard() { draft = nil }

  /// A link cannot replace a file, so the draft needs a name for a moment. Signals wait until that is over.
  private func replaceDestination() throws {
    var (all, previous) = (sigset_t(), sigset_t())
    sigfillset(&all)
    pthread_sigmask(SIG_BLOCK, &all, &previous)
    defer { pthread_sigmask(SIG_SETMASK, &previous, nil) }
    let temporary = Files.temporaryName(beside: destination)
    guard replacing, try link(as: temporary) else { throw EnclaveError.alreadyExists(file.name) }
    do {
      try move(temporary)
    } catch {
      unlink(temporary)
      throw error
    }
  }

  /// False if the name is taken.
  private func link(as name: String) throws -> Bool {
    if linkat(AT_FDCWD, "/proc/self/fd/\(file.rawValue)", AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 { return true }
    guard errno == EEXIST else { throw EnclaveError.system(errno, "write \(file.name)") }
    return false
  }

  private func move(_ temporary: String) throws {
    guard (replacing ? rename(temporary, destination) : enclave_rename_new(temporary, destination)) == 0 else {
      throw errno == EEXIST ? EnclaveError.alreadyExists(file.name) : EnclaveError.system(errno, "write \(file.name)")
    }
  }

  private static func openDraft(beside path: String, mode: mode_t, isOutput: Bool, prefersUnnamed: Bool) throws -> (
    Int32, Draft
  ) {
    if prefersUnnamed, access("/proc/self/fd", X_OK) == 0 {
      let opened = enclave_open_unnamed(Files.parent(of: path), mode)
      if opened >= 0 { return (opened, .unnamed) }
    }
    if isOutput { NamedDraft.removeAbandoned(in: Files.parent(of: path)) }
    let temporary = NamedDraft(beside: path, isOutput: isOutput)
    let opened = try systemCall("write \(path)") { temporary.create(mode: mode) }
    return (opened, .named(temporary))
  }
}
