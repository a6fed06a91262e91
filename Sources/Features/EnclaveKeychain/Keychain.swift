// EnclaveKeychain: named secrets in a database, each encrypted to a TPM key.

import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials
@_exported import TPMEnclave

/// Named secrets in a home. Each is encrypted to a TPM key with its access control, so the TPM decides who reads it.
///
/// Listing and writing prompt for nothing. Names and labels are stored in clear, and whoever can write the database can
/// replace an item: pass `expecting` to `get` where its rules matter.
public struct Keychain: Sendable {
  package static let maximumValueLength: Int = 1 << 20

  let enclave: Enclave

  /// The keychain in an enclave's home. Its file is made by the first write.
  public init(enclave: Enclave) { self.enclave = enclave }

  /// Stores a new item of up to 1 MiB. Throws `alreadyExists` if there is one of that name.
  public func add(
    _ value: Data, for name: Name, label: String = "", accessControl: AccessControl = .privateKeyUsage,
    context: AuthenticationContext? = nil
  ) async throws {
    try await BlockingPool.run {
      try blocking.add(value, for: name, label: label, accessControl: accessControl, context: context)
    }
  }

  /// Replaces an item's value, and its label and rules if given. Throws `notFound` if there is none.
  public func update(
    _ value: Data, for name: Name, label: String? = nil, accessControl: AccessControl? = nil,
    context: AuthenticationContext? = nil
  ) async throws {
    try await BlockingPool.run {
      try blocking.update(value, for: name, label: label, accessControl: accessControl, context: context)
    }
  }

  /// Updates the item, or adds it if there is none.
  public func set(
    _ value: Data, for name: Name, label: String? = nil, accessControl: AccessControl? = nil,
    context: AuthenticationContext? = nil
  ) async throws {
    try await BlockingPool.run {
      try blocking.set(value, for: name, label: label, accessControl: accessControl, context: context)
    }
  }

  /// An item's value. With `expecting`, an item that has other rules is refused before any prompt.
  public func get(_ name: Name, expecting accessControl: AccessControl? = nil, context: AuthenticationContext? = nil)
    async throws -> Data
  {
    try await BlockingPool.run { try blocking.get(name, expecting: accessControl, context: context) }
  }

  /// Deletes an item, and overwrites its place in the file. This needs no TPM.
  public func delete(_ name: Name) async throws { try await BlockingPool.run { try blocking.delete(name) } }

  /// The items that match all that is given, in order of service, account and group. It prompts for nothing. It throws
  /// if one of them is damaged: `entries` lists the rest beside it.
  public func items(service: String? = nil, account: String? = nil, group: String? = nil) async throws -> [Item] {
    try await BlockingPool.run { try blocking.items(service: service, account: account, group: group) }
  }

  /// As `items`, but an item whose row or key is damaged is listed with its error.
  public func entries(service: String? = nil, account: String? = nil, group: String? = nil) async throws -> [Entry] {
    try await BlockingPool.run { try blocking.entries(service: service, account: account, group: group) }
  }

  /// Writes every item that may leave this device to an age file that `password` opens. If one of them does not open,
  /// nothing is written.
  ///
  /// Even with `replacing`, it throws `alreadyExists` rather than replace a wallet's backup, or an export that holds
  /// more. Only items that were deleted from this keychain may be missing.
  @discardableResult
  public func export(
    to path: String, password: SecretBytes, replacing: Bool = false, context: AuthenticationContext? = nil
  ) async throws -> ExportReport {
    try await BlockingPool.run {
      try blocking.export(to: path, password: password, replacing: replacing, context: context)
    }
  }

  /// As `export`, but it passes over items that no credential would open, unless that leaves none. Check the report's
  /// `unreadable` before relying on the file.
  public func exportReadable(
    to path: String, password: SecretBytes, replacing: Bool = false, context: AuthenticationContext? = nil
  ) async throws -> ExportReport {
    try await BlockingPool.run {
      try blocking.exportReadable(to: path, password: password, replacing: replacing, context: context)
    }
  }

  /// Adds all of an export's items, with their rules, or none. An item that exists is an error unless `replacing`.
  ///
  /// - Returns: How many there were.
  @discardableResult
  public func `import`(
    from path: String, password: SecretBytes, replacing: Bool = false, context: AuthenticationContext? = nil
  ) async throws -> Int {
    try await BlockingPool.run {
      try blocking.import(from: path, password: password, replacing: replacing, context: context)
    }
  }

  /// The same operations for code that is not `async`. They block the calling thread.
  public var blocking: Blocking { Blocking(enclave: enclave) }

  /// The blocking forms of a keychain's operations.
  public struct Blocking: Sendable {
    let enclave: Enclave
    /// Nil where each call opens its class keys afresh.
    var sharedClassKeys: ClassKeyCache?

    /// The same keychain, whose calls share the class keys that they open.
    package func sharing(_ classKeys: ClassKeyCache) -> Blocking {
      Blocking(enclave: enclave, sharedClassKeys: classKeys)
    }

    var classKeys: ClassKeyCache { sharedClassKeys ?? ClassKeyCache() }
  }
}
