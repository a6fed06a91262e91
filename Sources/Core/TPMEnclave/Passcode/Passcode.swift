import EnclaveCoding
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures

/// Everything public about one passcode. It never changes, and every key that depends on it has a copy.
struct Passcode: Hashable, Sendable {
  let indices: PasscodeIndices
  let salt: [UInt8]

  var encoded: [UInt8] { indices.encoded + salt }

  static let notSet: EnclaveError = EnclaveError(
    .policyNotMet, "This home has no passcode.", cause: .noPasscode, hint: "Set one first.")

  func demand(_ message: String, cause: EnclaveError.Cause = .needsPasscode) -> Demand {
    Demand(slot: Demand.Slot(kind: .passcode, owner: salt), message: message, cause: cause, salt: salt)
  }

  /// Whether the passcode's index is in the TPM. Sending a passcode to any other index would cost a try.
  func isAlive(in tpm: TPM) throws -> Bool { try tpm.readIndex(at: indices.passcode.handle) == indices.passcode }
}

extension Passcode {
  init(decoding bytes: [UInt8]) throws {
    guard bytes.count == 76 else { throw Fields.malformed }
    self.init(indices: try PasscodeIndices(decoding: Array(bytes[..<44])), salt: Array(bytes[44...]))
  }
}

extension TPM {
  /// `area` as it now is, written or not, or nil if its handle is free or holds someone else's index.
  func present(_ area: NVArea) throws -> NVArea? {
    try readIndex(at: area.handle).flatMap { try $0.unwritten() == area.unwritten() ? $0 : nil }
  }

  /// As `present`, but someone else's index is an error. We never remove one.
  func oursOrFree(_ area: NVArea) throws -> NVArea? {
    let found = try readIndex(at: area.handle)
    guard let found, try found.unwritten() != area.unwritten() else { return found }
    let handle = "0x" + String(area.handle, radix: 16)
    throw EnclaveError(
      .policyNotMet, "The TPM's index \(handle), which this home needs, has been replaced by another.",
      hint: "If nothing else needs it, remove it with `tpm2_nvundefine \(handle)`, then try again.")
  }
}

/// The home's note of its passcode, `passcode.pem`.
///
/// It is written before the indices are defined and removed after they are, so no index is ever without a record.
/// The passcode itself exists only while its index is written.
struct PasscodeRecord {
  private enum Tag {
    static let passcode: UInt8 = 5
  }

  private static let label: String = "ENCLAVE PASSCODE"
  private static let format: RecordFormat = RecordFormat(version: 1)

  let passcode: Passcode
  /// The key that sessions are salted to.
  let parent: StorageParent

  static func read(from enclave: Enclave) throws -> PasscodeRecord? {
    try enclave.requireOwnHome()
    let path = enclave.paths.passcodeRecord
    let remedy = "Restore it, or move it away: the next use of a key that needs the passcode writes it again."
    do {
      return try RecordFormat.reading("The file \(path.printable)", remedy: remedy) {
        let blocks = try PEMBlock.all(in: Files.readStored(path, limit: KeyFile.maximumLength))
        guard let block = blocks.first, blocks.map(\.label) == [label] else {
          throw EnclaveError(.malformedInput, "It is not one \(label) block.")
        }
        return try PasscodeRecord(decoding: block.bytes)
      }
    } catch let error as EnclaveError where error.code == .notFound {
      return nil
    }
  }

  func encoded() throws -> [UInt8] {
    var fields = Fields()
    parent.put(into: &fields)
    fields.put(Tag.passcode, passcode.encoded)
    return try Self.format.encode(fields)
  }

  /// Never replaces a record.
  func write(to enclave: Enclave) throws {
    let text = PEMBlock(label: Self.label, bytes: try encoded()).text
    try Files.createDirectory(enclave.paths.store)
    try Files.write(Array(text.utf8), to: enclave.paths.passcodeRecord, mode: 0o600, replacing: false)
  }

  /// The home's record, if its passcode is in this TPM. What a cut-off `set` or `remove` left is cleared away. Hold the
  /// home's lock, so that one still at work is not taken for that.
  static func settled(in enclave: Enclave, _ tpm: TPM, _ credentials: Credentials) throws -> PasscodeRecord? {
    guard let record = try read(from: enclave) else { return nil }
    if try record.passcode.isAlive(in: tpm) { return record }
    guard try record.belongs(to: tpm) else {
      throw EnclaveError(
        .wrongTPM, "This home's passcode belongs to another TPM, or this TPM has been cleared since it was set.",
        cause: .passcodeInOtherTPM, hint: "Check that this is the right TPM. To start afresh here, remove the passcode."
      )
    }
    try record.destroy(in: enclave, tpm, credentials)
    return nil
  }

  /// The one key that a session which carries the passcode may be salted to. A key's own file names a parent too, but
  /// files travel, and whoever holds the private half of a salt key can guess at the passcode offline.
  func saltKey(in tpm: TPM, _ credentials: Credentials) throws -> Handle {
    let lastResort =
      "Only if you replaced that parent yourself, move passcode.pem out of the home: the next key that is used with the "
      + "passcode then records its own parent."
    do {
      return try parent.find(for: "the passcode", in: tpm, credentials) { $0 }
    } catch let error as EnclaveError where error.cause == .otherTPM {
      throw EnclaveError(
        .wrongTPM, "The parent key that this home recorded is not in this TPM, so the passcode was not sent.",
        cause: .recordedParentMissing,
        hint: "Check that this is the right TPM, or put that parent back at 0x\(String(parent.handle, radix: 16)). "
          + lastResort)
    } catch let error as EnclaveError where error.consequence == .parentReplaced {
      throw error.leading(to: .recordedParentReplaced, hint: "\(error.hint ?? "") \(lastResort)")
    }
  }

  func belongs(to tpm: TPM) throws -> Bool {
    try passcode.indices.all.contains { try tpm.present($0) != nil }
      || StorageParent.read(tpm.handles(.persistent), in: tpm).contains { $0.area == parent.area }
  }

  /// Removes those indices that are still ours, the passcode's last, since losing that one alone is fatal.
  func destroy(in enclave: Enclave, _ tpm: TPM, _ credentials: Credentials) throws {
    let tokens = TokenStore(passcode, in: enclave)
    try tokens.whileLocked {
      let remaining = try (passcode.indices.all + [passcode.indices.bootIndex()]).reversed().compactMap(tpm.present)
      if !remaining.isEmpty {
        try tpm.asOwner(to: "remove the passcode's indices", credentials) { owner in
          for index in remaining { try tpm.undefine(index, owner: owner) }
        }
      }
      for token in PasscodeIndices.Token.allCases { try tokens.remove(token) }
      try tokens.forgetReplacement()
    }
    try Files.remove(enclave.paths.passcodeRecord)
  }

}

extension PasscodeRecord {
  init(decoding bytes: [UInt8]) throws {
    var fields = try Self.format.decode(bytes).fields
    try self.init(passcode: Passcode(decoding: fields.take(Tag.passcode)), parent: StorageParent(taking: &fields))
    try fields.finish()
  }
}

extension Enclave {
  /// The home's passcode, if it has one that is in this TPM. In the usual case this writes nothing and takes no lock.
  func livePasscode(in tpm: TPM, _ credentials: Credentials) throws -> PasscodeRecord? {
    guard let record = try PasscodeRecord.read(from: self) else { return nil }
    if try record.passcode.isAlive(in: tpm) { return record }
    return try withHomeLocked { try PasscodeRecord.settled(in: self, tpm, credentials) }
  }
}

extension EnclaveKey {
  /// How a key's passcode relates to the home in which it is being used.
  enum PasscodeStanding {
    case home
    /// The home has none, and takes this one at its first use.
    case adoptable
    case earlier
    /// The key has no passcode, or the home's record cannot be read, which must not strand the key.
    case unrelated
  }

  var passcodeStanding: PasscodeStanding {
    guard let passcode = file.guards.passcode else { return .unrelated }
    do {
      return try PasscodeRecord.read(from: enclave).map { $0.passcode == passcode ? .home : .earlier } ?? .adoptable
    } catch {
      return .unrelated
    }
  }

  var passcodeRecord: PasscodeRecord? { file.guards.passcode.map { PasscodeRecord(passcode: $0, parent: file.parent) } }

  /// The home's record, if this key takes a passcode and names another parent than the record does.
  var recordWithAnotherParent: PasscodeRecord? {
    guard file.guards.passcode != nil, let record = try? PasscodeRecord.read(from: enclave) else { return nil }
    return record.parent.area == file.parent.area ? nil : record
  }

  var passcodeIsGone: EnclaveError {
    EnclaveError(
      .policyNotMet, "Cannot use \(label): the passcode that it depends on has been removed from the TPM.",
      cause: .passcodeRemoved, facts: facts,
      hint: "Nothing can bring it back, not even setting the same passcode again. Make a new key.")
  }
}
