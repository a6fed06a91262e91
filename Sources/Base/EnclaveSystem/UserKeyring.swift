internal import CEnclaveSystem
import EnclaveCrypto
import FoundationEssentials
import Glibc

/// One name in the keyring that the kernel keeps for each user, in memory that is never swapped out.
///
/// Each user namespace has keyrings of its own, but a key obeys its user everywhere. So a process that cannot search the
/// user's keyring looks for the key's serial number in /proc/keys.
struct UserKeyring {
  /// Where this process stands towards the user's other processes.
  private enum Namespace {
    case initial
    /// The same user with another keyring, as under systemd's `PrivateUsers=`.
    case sandbox
    /// Another user outside, so that this namespace is a world of its own.
    case container
  }

  private static let vanishings: [Int32] = [ENOKEY, EKEYEXPIRED, EKEYREVOKED, ENOENT]
  private static let refusals: [Int32] = [EPERM, EACCES, ENOSYS, EOPNOTSUPP, EDQUOT]
  private static let listing: String = "/proc/keys"

  private static let namespace: Namespace = {
    let ranges = (rows(of: "/proc/self/uid_map") ?? []).map { $0.compactMap { UInt64($0) } }.filter { $0.count == 3 }
    let user = UInt64(geteuid())
    guard let range = ranges.first(where: { $0[0] <= user && user - $0[0] < $0[2] }) else {
      return ranges.isEmpty ? .initial : .container
    }
    return range[0] != range[1] ? .container : range[2] == UInt32.max ? .initial : .sandbox
  }()

  private let label: String

  init(name: String) { label = "enclave:" + name }

  /// Why the user's keyring may hold values that this process can neither read nor remove. Nil if it cannot.
  static var obstacle: EnclaveError? {
    let remedy = "or give all of this user's programs one folder as ENCLAVE_RUNTIME_DIR."
    if namespace == .sandbox, rows(of: listing) == nil {
      return EnclaveError(
        .unavailable,
        "This process has a user namespace of its own and no \(listing), so it cannot see the user's keyring.",
        hint: "Remove ProcSubset=pid or PrivateUsers=yes from its unit, \(remedy)")
    }
    guard enclave_keyring_find("enclave:") < 0, refusals.contains(errno),
      !listed(where: { $0.hasPrefix("enclave:") }).isEmpty
    else { return nil }
    return EnclaveError(
      .unavailable, "This process is refused the user's keyring, which holds tokens.",
      hint: "Allow @keyring in its unit's SystemCallFilter=, \(remedy)")
  }

  /// False if the kernel refuses, as it does in most containers and to a user whose quota is full. False too in a
  /// sandbox, whose keyring would end with it.
  func put(_ record: VolatileRecord) -> Bool {
    guard Self.namespace != .sandbox else { return false }
    // The kernel counts whole seconds, and must not be the first to give up.
    let seconds = record.remaining.map { UInt32(clamping: $0.components.seconds + 2) } ?? 0
    return record.stored.withUnsafeBytes { enclave_keyring_put(label, $0.baseAddress, $0.count, seconds) } == 0
  }

  /// The record, and the serial number that names it even after another has taken its place.
  func get() throws -> (record: VolatileRecord, key: Int32)? {
    var failed: [Int32] = []
    // A key that vanishes between the search and the read has been replaced, or has just been removed.
    while case let keys = try find(), keys != failed {
      let newest = try keys.compactMap(read).max { $0.record.written < $1.record.written }
      if let newest { return newest }
      failed = keys
    }
    return nil
  }

  func remove() throws {
    for key in try find() { try remove(key: key) }
  }

  /// A key that was found and may not be removed is still there, which is no absence.
  func remove(key: Int32) throws {
    guard enclave_keyring_remove(key) < 0, case let code = errno else { return }
    guard Self.vanishings.contains(code) else { throw EnclaveError.system(code, "change the kernel's keyring") }
  }

  private func read(_ key: Int32) throws -> (record: VolatileRecord, key: Int32)? {
    var length: Int?
    let buffer = try SecretBytes(count: VolatileRecord.maximumLength) {
      length = try present(enclave_keyring_read(key, $0.baseAddress, $0.count), "read")
    }
    return try length.flatMap { try VolatileRecord(buffer.prefix($0), from: "the kernel's keyring") }.map { ($0, key) }
  }

  private func find() throws -> [Int32] {
    let own = enclave_keyring_find(label)
    if own < 0, Self.refusals.contains(errno) { return [] }
    let found = [try present(own, "search")].compactMap { $0 }
    return Self.namespace == .sandbox ? found + Self.listed { $0 == label }.filter { $0 != own } : found
  }

  private func present<Result: SignedInteger>(_ result: Result, _ verb: String) throws -> Result? {
    let code = errno
    if result >= 0 { return result }
    guard (Self.vanishings + Self.refusals).contains(code) else {
      throw EnclaveError.system(code, "\(verb) the kernel's keyring")
    }
    return nil
  }

  /// This user's living keys. A row is: serial, flags, uses, timeout, permissions, user, group, type, `name:`, length.
  private static func listed(where isWanted: (String) -> Bool) -> [Int32] {
    (rows(of: listing) ?? []).compactMap { row in
      guard row.count == 10, row[3] != "expd", row[5] == String(geteuid()), row[7] == "user",
        !row[1].contains(where: "RDi".contains), isWanted(String(row[8].dropLast()))
      else { return nil }
      return Int32(row[0], radix: 16)
    }
  }

  private static func rows(of path: String) -> [[Substring]]? {
    guard let text = try? Files.read(path, limit: 64 << 20) else { return nil }
    return String(decoding: text, as: UTF8.self).split(separator: "\n").map { $0.split(separator: " ") }
  }
}
