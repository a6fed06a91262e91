import EnclaveCoding
import EnclaveSystem

/// Blocks entry for a moment after three wrong passphrases, in all of this user's processes. It slows someone at the
/// keyboard; against someone with a copy of the folder there is only scrypt.
struct Throttle {
  private static let tries: UInt8 = 3
  private static let pause: Duration = .seconds(5)

  private let records: Records
  private let enclave: Enclave
  private let store: VolatileStore
  private let name: String

  init(_ records: Records, _ enclave: Enclave) throws {
    self.records = records
    self.enclave = enclave
    store = VolatileStore(directory: enclave.privateRuntimeDirectory)
    name = "vault-tries-" + (try HashAlgorithm.sha256.hash(records.current.flatMap(\.identifier)).prefix(16).hex)
  }

  /// The current records that `passphrase` opens, with their keys. Guesses take turns, so that none escapes the count.
  func trying(_ passphrase: SecretBytes) throws -> [(Record, SecretBytes)] {
    try enclave.whileLocked("\(enclave.runtimeDirectory())/\(name).lock") {
      let held = try store.get(name)
      let wrong = held?.value.withUnsafeBytes(\.first) ?? 0
      guard wrong < Self.tries else {
        throw EnclaveError(
          .lockedOut, "Entry is blocked after \(Self.tries) wrong passphrases.",
          hint: "Wait \((held?.remaining ?? Self.pause).inWords).")
      }
      let opened = try records.current.compactMap { record in try record.key(for: passphrase).map { (record, $0) } }
      guard opened.isEmpty else {
        if held != nil { try store.remove(name) }
        return opened
      }
      try store.put(SecretBytes([wrong + 1]), as: name, lifetime: wrong + 1 == Self.tries ? Self.pause : .seconds(3600))
      if let failure = records.diskFailure { throw failure }
      let isChanged = records.current.contains { !$0.ancestors.isEmpty }
      throw EnclaveError(
        .authenticationFailed,
        "The passphrase is wrong." + (isChanged ? " One that has been replaced opens nothing." : ""),
        cause: records.problems.isEmpty ? .wrongPassphrase : nil,
        hint: records.problems.first?.description ?? "The vault may have a hint for it.")
    }
  }
}
