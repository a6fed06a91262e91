import EnclaveCoding
import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials
import TPMEnclave

/// A key pair in software for the items under one TPM key that needs no person. Its private half is encrypted to that
/// key, so one use of the TPM opens them all, and writing takes none.
///
/// Anyone can encrypt a pair of their own to a TPM key, and would then read all that is written. So a second key in
/// the TPM signs the pair, and is used for nothing else.
struct ClassKey: Sendable {
  private enum Tag {
    static let point: UInt8 = 1
    static let sealed: UInt8 = 2
    static let signer: UInt8 = 3
    static let signature: UInt8 = 4
  }

  static let identifierLength: Int = 16
  private static let format: RecordFormat = RecordFormat(version: 1)

  let record: [UInt8]
  let publicKey: P256PublicKey
  private let sealed: [UInt8]
  private let signer: [UInt8]
  private let signature: P256Signature

  /// The end of the record's checksum.
  var identifier: [UInt8] { Array(record.suffix(Self.identifierLength)) }

  init(newFor key: EnclaveKey, context: AuthenticationContext?) throws {
    let pair = try SoftwareP256Key()
    let sealed = try SealedValue.encrypt(pair.scalar, to: key.publicKey)
    let signer = try key.enclave.blocking.createKey(
      for: "the keychain", accessControl: .privateKeyUsage, usage: .sign, context: context)
    let signature = try signer.blocking.signature(for: Self.statement(key, pair.publicKey, sealed), context: context)
    var fields = Fields()
    fields.put(Tag.point, pair.publicKey.point)
    fields.put(Tag.sealed, sealed)
    fields.put(Tag.signer, Array(signer.dataRepresentation))
    fields.put(Tag.signature, Array(signature.rawRepresentation))
    try self.init(record: Self.format.encode(fields))
  }

  init(record: [UInt8]) throws {
    var fields = try Self.format.decode(record).fields
    self.record = record
    publicKey = try P256PublicKey(x963Representation: fields.take(Tag.point))
    sealed = try fields.take(Tag.sealed)
    signer = try fields.take(Tag.signer)
    signature = try P256Signature(rawRepresentation: fields.take(Tag.signature))
    try fields.finish()
  }

  /// Throws unless someone who could use this TPM made it for `key`.
  func requireAuthentic(for key: EnclaveKey, context: AuthenticationContext?) throws {
    let signer = try key.enclave.key(dataRepresentation: signer)
    guard signer.wasGeneratedInTPM, !signer.isAdopted,
      signer.publicKey.isValidSignature(signature, for: Self.statement(key, publicKey, sealed))
    else { throw Self.forged }
    try signer.checkUsable(context: context)
  }

  func privateKey(under key: EnclaveKey, context: AuthenticationContext?) throws -> SoftwareP256Key {
    let scalar = try key.blocking.decryptSecret(
      ECIESMessage(Data(sealed)), algorithm: SealedValue.algorithm, context: context)
    guard let pair = try? SoftwareP256Key(scalar: scalar), pair.publicKey == publicKey else { throw Self.forged }
    return pair
  }

  /// Text, which an SSH agent would refuse to sign.
  private static func statement(_ key: EnclaveKey, _ publicKey: P256PublicKey, _ sealed: [UInt8]) -> [UInt8] {
    Array("enclave keychain class key \(key.tpmName.hex) \(publicKey.point.hex) \(sealed.hex)".utf8)
  }

  private static let forged: EnclaveError = EnclaveError(.verificationFailed, "Its class key is damaged or forged.")
}

/// The class keys that one command, an app or an agent has opened. Each is wiped when the unlock that opened it ends.
package final class ClassKeyCache: Sendable {
  private struct Entry {
    let pair: SoftwareP256Key
    let key: EnclaveKey
    let stamp: SecretBytes

    var isCurrent: Bool { (try? key.unlockStamp()) == stamp }
  }

  private struct State {
    var entries: [[UInt8]: Entry] = [:]
    /// The names of those whose signer was found in their TPM.
    var authentic: Set<[UInt8]> = []
    var isSweeping: Bool = false
  }

  private static let sweepInterval: Duration = .seconds(1)

  private let isResident: Bool
  private let state: Monitor<State> = Monitor(State())

  /// For the life of the process. It keeps no key that is bound to PCRs, whose change only the TPM would see.
  package static let resident: ClassKeyCache = ClassKeyCache(isResident: true)

  package convenience init() { self.init(isResident: false) }

  private init(isResident: Bool) { self.isResident = isResident }

  func requireAuthentic(_ classKey: ClassKey, for key: EnclaveKey, context: AuthenticationContext?) throws {
    let name = Self.name(of: classKey, under: key)
    guard !state.withLock({ $0.authentic.contains(name) }) else { return }
    try classKey.requireAuthentic(for: key, context: context)
    state.withLock { _ = $0.authentic.insert(name) }
  }

  func privateKey(of classKey: ClassKey, under key: EnclaveKey, context: AuthenticationContext?) throws
    -> SoftwareP256Key
  {
    let name = Self.name(of: classKey, under: key)
    if let entry = state.withLock({ $0.entries[name] }) {
      if entry.isCurrent { return entry.pair }
      state.withLock { $0.entries[name] = nil }
    }
    let pair = try classKey.privateKey(under: key, context: context)
    guard !key.needsPerson, !isResident || (key.accessControl.pcrs.isEmpty && key.accessControl.boot == nil),
      let stamp = try key.unlockStamp()
    else {
      return pair
    }
    try state.withLock { state in
      if isResident, !stamp.isEmpty, !state.isSweeping {
        try WorkerThread.detach { self.sweepUntilAllAreLocked() }
        state.isSweeping = true
      }
      state.entries[name] = Entry(pair: pair, key: key, stamp: stamp)
    }
    return pair
  }

  func holdsKey(for recipient: Recipient) -> Bool {
    recipient.classKey.flatMap { pair in state.withLock { $0.entries[Self.name(of: pair, under: recipient.key)] } }
      != nil
  }

  package func wipe(keysOf enclave: Enclave) {
    state.withLock { $0.entries = $0.entries.filter { $0.value.key.enclave.tpm != enclave.tpm } }
  }

  private static func name(of classKey: ClassKey, under key: EnclaveKey) -> [UInt8] {
    classKey.identifier + key.tpmName + key.enclave.tpm.utf8
  }

  private func sweepUntilAllAreLocked() {
    repeat {
      Deadline(after: Self.sweepInterval).sleep()
    } while state.withLock({ state in
      state.entries = state.entries.filter(\.value.isCurrent)
      state.isSweeping = state.entries.values.contains { !$0.stamp.isEmpty }
      return state.isSweeping
    })
  }
}
