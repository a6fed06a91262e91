import EnclaveCoding
import EnclaveSystem
import EnclaveTPMDriver

/// Makes one wrong secret cost one try, however many of this user's threads and processes carry it at once.
///
/// Guesses take turns. A refusal stands for every equal guess that was asked for before it. A later guess
/// is a new one, and the TPM counts it. All this is a courtesy: where it cannot be kept, the guess is sent.
struct RecentGuesses {
  private struct Refused {
    static let length: Int = 10

    /// Two bytes of a hash: enough to tell a few guesses apart, and far too few to find one from.
    let mark: [UInt8]
    let time: Duration

    var encoded: [UInt8] { mark + Fields.bytes(of: Int64(clamping: time.attoseconds / 1_000_000_000)) }
  }

  private static let lifetime: Duration = .seconds(60)
  private static let capacity: Int = 32
  /// TPM_RC_AUTH_FAIL in the first session.
  private static let refusalCode: UInt32 = 0x98E

  private let enclave: Enclave
  private let store: VolatileStore
  private let name: String

  init(in enclave: Enclave) throws {
    self.enclave = enclave
    store = enclave.volatileStore
    name = "guesses-" + (try HashAlgorithm.sha256.hash(Array(enclave.tpm.utf8)).prefix(12).hex)
  }

  /// Runs `guess`, or fails as the TPM has just done for the same. Its lock is taken after all others.
  func trying<Value>(_ authValue: SecretBytes, of owner: [UInt8], wanted: Duration, _ guess: () throws -> Value) throws
    -> Value
  {
    let turn = try? FileLock(path: "\(enclave.runtimeDirectory())/\(name).lock")
    defer { withExtendedLifetime(turn) {} }
    _ = try? turn?.acquire(until: Deadline(after: enclave.timeout))
    let mark = try HashAlgorithm.sha256.hash(secret: SecretBytes(owner) + authValue).prefix(2).withUnsafeBytes(
      Array.init)
    let recent = refusals()
    guard !recent.contains(where: { $0.mark == mark && $0.time > wanted }) else {
      throw EnclaveError(.authenticationFailed, "The TPM has just refused the same secret.", tpmCode: Self.refusalCode)
    }
    do {
      return try guess()
    } catch let error as EnclaveError where error.response == .authorizationFailed {
      let kept = (recent + [Refused(mark: mark, time: BootClock.now)]).suffix(Self.capacity)
      try? store.put(SecretBytes(kept.flatMap(\.encoded)), as: name, lifetime: Self.lifetime)
      throw error
    }
  }

  private func refusals() -> [Refused] {
    let bytes = (try? store.get(name))?.value.withUnsafeBytes(Array.init) ?? []
    return stride(from: 0, through: bytes.count - Refused.length, by: Refused.length).map { start in
      let entry = bytes[start..<start + Refused.length]
      return Refused(mark: Array(entry.prefix(2)), time: .nanoseconds(Fields.signed(entry.suffix(8))))
    }
  }
}
