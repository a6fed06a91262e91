import EnclaveCoding
import EnclaveTPMDriver
import EnclaveTPMStructures

/// The persistent key under which others are wrapped. Each key pins its parent's handle and public area.
///
/// Nothing here ever evicts a handle.
struct StorageParent: Hashable, Sendable {
  /// The TCG's handle for the storage root key, and the rest of its range for storage primaries.
  static let handles: ClosedRange<UInt32> = 0x8100_0001...0x8100_00FF
  private static let attempts: Int = 4

  let handle: UInt32
  let area: PublicArea

  func reference(in tpm: TPM) throws -> Handle { try tpm.pinnedObject(at: handle, area) }

  /// The stored parents fit for new keys, best first: the one that the home recorded, any suitable root key, and then
  /// those of our own template.
  static func candidates(among present: [UInt32], in tpm: TPM, recorded: StorageParent?) throws -> [StorageParent] {
    let stored = try read(present.filter(handles.contains), in: tpm)
    let others = try stored.filter { parent in
      guard parent.area != recorded?.area else { return false }
      guard parent.handle == handles.lowerBound else { return try parent.isOurs }
      return parent.area.isStorageKey && parent.area.attributes.contains(.noDA)
    }
    return stored.filter { $0.area == recorded?.area } + others
  }

  /// Runs `body` with the parent for new keys, storing ours first if the TPM has none that will do.
  static func withDefault<Value>(
    for enclave: Enclave, in tpm: TPM, _ credentials: Credentials, _ body: (StorageParent) throws -> Value
  ) throws -> Value {
    let present = try tpm.handles(.persistent)
    let recorded = (try? PasscodeRecord.read(from: enclave))?.parent
    for candidate in try candidates(among: present, in: tpm, recorded: recorded) {
      do {
        return try body(candidate)
      } catch let error as EnclaveError where error.response == .badAuthorization {
        // It has a password, which only trying can show. Being `noDA`, it counted nothing.
      } catch let error as EnclaveError where error.cause == .saltRefused {
        // Once the home has recorded a parent, an answer that anyone on the bus could forge must not move it to another.
        guard recorded == nil, try !candidate.isOurs else { throw error }
      }
    }
    try tpm.requireP256()
    let parent = try tpm.asOwner(to: "store a parent key, once", credentials) { owner in
      let (primary, area) = try tpm.createPrimary(.storageParentTemplate(), owner: owner)
      let parent = try persist(primary, area, preferring: handles.lowerBound, passing: present, in: tpm, owner: owner)
      try tpm.flush(primary)
      try tpm.end(owner)
      return parent
    }
    return try body(parent)
  }

  /// Offers `attempt` each stored parent of `model`'s shape, then those that can be derived, until it returns a value.
  /// A derived parent is stored only once it has proved right, so that another machine's key changes nothing here.
  static func locate<Value>(
    like model: StorageParent, in tpm: TPM, to purpose: String, _ credentials: Credentials,
    attempt: (PublicArea, _ reference: () throws -> Handle) throws -> Value?
  ) throws -> (parent: StorageParent, value: Value)? {
    let present = try tpm.handles(.persistent)
    for parent in try read(present, in: tpm) where try parent.hasShape(of: model.area) {
      do {
        if let value = try attempt(parent.area, { try parent.reference(in: tpm) }) { return (parent, value) }
      } catch let error as EnclaveError where error.response == .badAuthorization {
        // A password is no part of a public area, so someone's guarded copy looks the same.
      }
    }
    return try tpm.asOwner(to: purpose, credentials) { owner in
      defer { try? tpm.end(owner) }
      for template in try model.area.likelyTemplates() {
        let (primary, area) = try tpm.createPrimary(template, owner: owner)
        if let value = try attempt(area, { primary }) {
          do {
            return (
              try persist(primary, area, preferring: model.handle, passing: present, in: tpm, owner: owner), value
            )
          } catch let error as EnclaveError where error.response == .noNVSpace {
            // A full TPM must not strand a key: its parent can be derived at every use.
            return (StorageParent(handle: model.handle, area: area), value)
          }
        }
        try tpm.flush(primary)
      }
      return nil
    }
  }

  private var isOurs: Bool {
    get throws { try hasShape(of: .storageParentTemplate()) }
  }

  private func hasShape(of other: PublicArea) throws -> Bool {
    try area.isStorageKey && area.likelyTemplates().first == other.likelyTemplates().first
  }

  static func read(_ present: [UInt32], in tpm: TPM) throws -> [StorageParent] {
    try present.compactMap { handle in
      try tpm.readPublic(at: handle).map { StorageParent(handle: handle, area: $0) }
    }
  }

  private static func persist(
    _ primary: Handle, _ area: PublicArea, preferring preferred: UInt32, passing rejected: [UInt32], in tpm: TPM,
    owner: Authorization
  ) throws -> StorageParent {
    // Behind a resource manager no lock is held, so another process may store the same parent first.
    for _ in 0..<attempts {
      let taken = try tpm.handles(.persistent)
      if let same = try taken.first(where: { try !rejected.contains($0) && tpm.readPublic(at: $0) == area }) {
        return StorageParent(handle: same, area: area)
      }
      guard let free = ([preferred] + handles).first(where: { !taken.contains($0) }) else { break }
      do {
        try tpm.persist(primary, at: free, owner: owner)
        return StorageParent(handle: free, area: area)
      } catch let error as EnclaveError where error.response == .handleTaken {
        continue
      }
    }
    throw EnclaveError(
      .unavailable, "The TPM has no free handle for a parent key.",
      hint: "Remove persistent objects that nothing uses any more.")
  }
}

extension StorageParent {
  private enum Tag {
    static let handle: UInt8 = 1
    static let area: UInt8 = 2
  }

  init(taking fields: inout Fields) throws {
    self.init(handle: try fields.takeNumber(Tag.handle), area: try PublicArea(bytes: fields.take(Tag.area)))
    guard handle >> 24 == HandleKind.persistent.rawValue, area.isStorageKey else { throw Fields.malformed }
  }

  func put(into fields: inout Fields) {
    fields.put(Tag.handle, number: handle)
    fields.put(Tag.area, area.bytes)
  }
}

extension StorageParent {
  /// Runs `body` with this very parent: at its pinned handle, at another, or derived again. `owner` names whose it is.
  func find<Value>(for owner: String, in tpm: TPM, _ credentials: Credentials, _ body: (Handle) throws -> Value) throws
    -> Value
  {
    let occupant = try tpm.readPublic(at: handle)
    if occupant == area {
      do { return try body(reference(in: tpm)) } catch let error as EnclaveError
        where error.response == .badAuthorization
      {
        // Someone's copy of it, with a password.
      }
    }
    let wrongTPM = "Cannot use \(owner): it belongs to another TPM, or this TPM has been cleared since it was made."
    do {
      let purpose = "derive the parent of \(owner), which is not in this TPM"
      let found = try Self.locate(like: self, in: tpm, to: purpose, credentials) { $0 == area ? try body($1()) : nil }
      if let found { return found.value }
    } catch let error as EnclaveError where error.code == .authenticationRequired && occupant != nil {
      // Without the owner password the two cases look alike, but another parent in its place suggests another TPM.
      throw EnclaveError(.wrongTPM, wrongTPM, cause: error.cause).leading(
        to: .parentReplaced, hint: "If only its parent key was replaced, the owner password derives that again.")
    }
    throw EnclaveError(
      .wrongTPM, wrongTPM,
      cause: .otherTPM,
      hint: "A key works only in the TPM that made it. Keep its file: if another tool "
        + "made the parent at 0x\(String(handle, radix: 16)) and removed it, putting that back revives the key.")
  }
}
