// EnclaveVault: notes encrypted under a passphrase, in a folder that machines share by file sync.

import EnclaveCoding
import EnclaveSystem
import FoundationEssentials
@_exported import TPMEnclave

/// End-to-end encrypted notes, in a folder that any file-sync tool can carry.
///
/// No file is ever rewritten, so a sync has nothing to merge and no edit is lost. Each operation finds the vault's key
/// afresh: from the passphrases given here, else from an `unlock`, else from `remember`, else by asking `context`.
public struct Vault: Sendable {
  package static let maximumNoteLength: Int = 64 << 20
  package static let defaultAutoLock: Duration = .seconds(300)
  package static let defaultPruningAge: Duration = .seconds(30 * 86_400)

  /// The folder.
  public let path: String
  /// Told what an operation found wrong although it went on: a fork, a damaged file, a note that was emptied, or a copy
  /// that an old passphrase still opens. It is called before the operation ends, on the thread that does the work.
  /// What a ``Listing`` holds is not repeated here.
  public var onWarning: (@Sendable (EnclaveError) -> Void)?
  let enclave: Enclave
  let passphrases: [SecretBytes]
  let context: AuthenticationContext?
  /// The base-2 logarithm of scrypt's cost for a new passphrase.
  let workFactor: Int

  /// Names a vault, and touches nothing.
  ///
  /// - Parameters:
  ///   - path: The folder.
  ///   - enclave: The home that keeps this machine's caches. Its TPM is needed only for a remembered key.
  ///   - passphrases: The passphrase, or in a fork one for each side. Stretching takes a moment at each operation, so
  ///     for many of them `unlock` first and leave this empty.
  ///   - context: Asked for a passphrase that is lacking, and for what a remembered key demands.
  public init(path: String, enclave: Enclave, passphrases: [SecretBytes] = [], context: AuthenticationContext? = nil) {
    self.init(path: path, enclave: enclave, passphrases: passphrases, context: context, workFactor: 18)
  }

  package init(
    path: String, enclave: Enclave, passphrases: [SecretBytes], context: AuthenticationContext? = nil, workFactor: Int
  ) {
    self.workFactor = workFactor
    self.path = path
    self.enclave = enclave
    self.passphrases = passphrases
    self.context = context
  }

  /// Makes the vault, under its one passphrase. Anyone who has the folder can read `hint`.
  public func create(hint: String = "") async throws { try await BlockingPool.run { try blocking.create(hint: hint) } }

  /// Every note that is not deleted, and what could not be read.
  public func list() async throws -> Listing { try await BlockingPool.run { try blocking.list() } }

  /// A note's contents. Throws `conflict` if edits were made apart, unless `revision` picks one, or any from its history.
  public func get(_ name: String, revision: String? = nil) async throws -> Data {
    try await BlockingPool.run { try blocking.get(name, revision: revision) }
  }

  /// Adds a revision of up to 64 MiB.
  ///
  /// - Parameters:
  ///   - contents: The note's new contents.
  ///   - name: Up to 1,024 bytes. Its Unicode form does not matter.
  ///   - base: The revisions that this edit started from. Without them it replaces all that are there, which settles a
  ///     conflict; with them, an edit that has arrived since becomes a conflict, and revisions that are missing
  ///     are given up, so that a note which has lost one can be read again.
  /// - Returns: The new revision.
  @discardableResult
  public func put(_ contents: Data, as name: String, base: [String]? = nil) async throws -> Revision {
    try await BlockingPool.run { try blocking.put(contents, as: name, base: base) }
  }

  /// Adds a revision that marks the note as deleted. Its history stays readable.
  @discardableResult
  public func delete(_ name: String, base: [String]? = nil) async throws -> Revision {
    try await BlockingPool.run { try blocking.delete(name, base: base) }
  }

  /// All of a note's readable revisions, each before those that it replaced.
  public func history(of name: String) async throws -> [Revision] {
    try await BlockingPool.run { try blocking.history(of: name) }
  }

  /// Adds a passphrase that opens everything at once, and ends a fork if every side is open. Without `passphrase` it
  /// asks. Until `migrate`, the old passphrase can still decrypt the older files.
  public func changePassphrase(to passphrase: SecretBytes? = nil, hint: String = "") async throws {
    try await BlockingPool.run { try blocking.changePassphrase(to: passphrase, hint: hint) }
  }

  /// Encrypts every revision again under the current passphrase, then removes the older files. It can be cut off.
  /// A sync tool's conflict copies go too. ``onWarning`` is told of any copy that stays.
  ///
  /// - Returns: How many revisions it rewrote.
  @discardableResult
  public func migrate() async throws -> Int { try await BlockingPool.run { try blocking.migrate() } }

  /// Removes old revisions for good. It keeps the current ones, and the last contents of a note that is now empty.
  ///
  /// Release 1 refuses a note that has been pruned, as being of a newer format. A note with a fault is left alone, and
  /// its error is thrown once the others are done.
  ///
  /// - Parameters:
  ///   - name: The note, or nil for all.
  ///   - age: How long ago a revision must have been replaced. Every machine should have synced in that time.
  /// - Returns: How many revisions it removed.
  @discardableResult
  public func prune(_ name: String? = nil, olderThan age: Duration = .seconds(30 * 86_400)) async throws -> Int {
    try await BlockingPool.run { try blocking.prune(name, olderThan: age) }
  }

  /// Wraps the vault's key to a new key in this TPM, kept in the home, so that it opens here with no passphrase.
  public func remember(accessControl: AccessControl = .userPresence, autoLock: Duration = .seconds(300)) async throws {
    try await BlockingPool.run { try blocking.remember(accessControl: accessControl, autoLock: autoLock) }
  }

  /// Opens the vault to this user's processes until `lock`, a reboot or the auto-lock time, and returns that time.
  @discardableResult
  public func unlock() async throws -> Duration { try await BlockingPool.run { try blocking.unlock() } }

  /// The passphrases in force, with their hints: one, or several in a fork. This needs no passphrase.
  public func passphraseRecords() throws -> [PassphraseRecord] {
    let records = try Records(in: VaultFolder(path))
    records.problems.forEach(warn)
    return records.current.map {
      PassphraseRecord(id: $0.identifier.hex, date: Date(milliseconds: $0.date), hint: $0.hint)
    }
  }

  /// The same operations for code that is not `async`. They block the calling thread.
  public var blocking: Blocking { Blocking(vault: self) }

  /// The blocking forms of a vault's operations.
  public struct Blocking: Sendable {
    let vault: Vault
  }
}

extension Vault {
  /// One version of a note.
  public struct Revision: Hashable, Sendable {
    /// 32 hex digits, the same on every machine.
    public let id: String
    /// When it was written, by that machine's clock. Dates decide nothing.
    public let date: Date
    /// The revisions that it replaced.
    public let parents: [String]
    /// Whether it marks the note as deleted.
    public let isDeletion: Bool
    /// The length of its contents.
    public let length: Int
  }

  /// A note, as a listing shows it.
  public struct Note: Hashable, Sendable {
    /// Its name, in NFC.
    public let name: String
    /// The revisions that nothing has replaced. More than one is a conflict.
    public let current: [Revision]
    /// Whether a file that may be the newest is damaged, or one has yet to arrive, so that `get` and `put` refuse it.
    public let isIncomplete: Bool
  }

  /// What a vault holds.
  public struct Listing: Sendable {
    /// In order of name.
    public let notes: [Note]
    /// One error for each file that could not be read, which names it.
    public let problems: [EnclaveError]
    /// Whether the passphrase was changed in two places, so that each passphrase opens only its side.
    public let isForked: Bool
  }

  /// What is public about a passphrase.
  public struct PassphraseRecord: Hashable, Sendable {
    /// 64 hex digits.
    public let id: String
    /// When the passphrase was set.
    public let date: Date
    /// What its owner wrote to remember it by.
    public let hint: String
  }
}
