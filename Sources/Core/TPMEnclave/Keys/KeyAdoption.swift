import EnclavePKI
import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

extension Enclave {
  /// Turns another tool's `TSS2 PRIVATE KEY` file into one of ours, after proving that it works in this TPM.
  func adoptKey(_ input: Data, context: AuthenticationContext?) throws -> KeyFile {
    let (subject, credentials) = ("The key file", Credentials(context))
    guard let foreign = try KeyFile.foreignKey(in: input, describedAs: subject) else {
      let key = EnclaveKey(file: try KeyFile(input, describedAs: subject), name: nil, enclave: self)
      try withTPM(credentials) { _ = try key.load(into: $0, lookingFirst: true, credentials) }
      return key.file
    }
    let blob = try KeyBlob(publicArea: PublicArea(bytes: foreign.publicArea), privateArea: foreign.privateArea)
    try KeyFile.requireAdoptable(blob.publicArea)
    let (parent, origin) = try withTPM(credentials) {
      (try self.parent(of: blob, named: foreign.parent, in: $0, credentials), try $0.keyOrigin())
    }
    func file(hasPassword: Bool) throws -> KeyFile {
      try KeyFile(
        blob: blob, parent: parent, origin: origin.union(.adopted), guards: KeyGuards(), writtenParent: foreign.parent,
        hasForeignPassword: hasPassword)
    }
    // Some tools write `emptyAuth` wrongly, so the TPM has the last word wherever asking it is wanted or free.
    let password = context?.provider.known(CredentialRequest(.password, message: "The key may have a password."))
    let isStated = password != nil || foreign.emptyAuth
    guard isStated || blob.publicArea.attributes.contains(.noDA) else { return try file(hasPassword: true) }
    let candidate = try file(hasPassword: password?.isEmpty == false)
    do {
      try tryOut(EnclaveKey(file: candidate, name: nil, enclave: self), context: context)
      return candidate
    } catch let error as EnclaveError where error.response?.isWrongAuthValue == true {
      guard isStated else { return try file(hasPassword: true) }
      guard foreign.emptyAuth else { throw error }
      let claim = "Its file says that it has none."
      guard !candidate.hasForeignPassword else { throw error.leading(hint: claim) }
      throw EnclaveError(.authenticationFailed, "The key has a password.", cause: .adoptedKeyHasPassword, hint: claim)
    }
  }

  func tryOut(_ key: EnclaveKey, context: AuthenticationContext?) throws {
    if key.supports(.sign) {
      _ = try key.blocking.signature(forDigest: randomBytes(count: 32), context: context)
    } else {
      _ = try key.blocking.sharedSecret(with: SoftwareP256Key().publicKey, context: context)
    }
  }

  private func parent(of blob: KeyBlob, named handle: UInt32, in tpm: TPM, _ credentials: Credentials) throws
    -> StorageParent
  {
    let elsewhere = EnclaveError(
      .wrongTPM, "The key does not load here: it belongs to another TPM or a cleared one, or its file is damaged.",
      hint: "Adopt it on the machine that made it.")
    if handle == TSS2Key.ownerHierarchy {
      let model = StorageParent(handle: StorageParent.handles.lowerBound, area: try .storageParentTemplate())
      let found = try StorageParent.locate(like: model, in: tpm, to: "derive the key's parent", credentials) {
        do { return try tpm.load(blob, under: $1()) } catch let error as EnclaveError
          where error.response?.blamesRequest == true
        {
          return nil
        }
      }
      guard let found else { throw elsewhere }
      return found.parent
    }
    guard handle >> 24 == HandleKind.persistent.rawValue else {
      throw Self.unusableParent(handle, "is neither the owner hierarchy nor a persistent key")
    }
    guard let area = try tpm.readPublic(at: handle) else { throw elsewhere }
    guard area.isStorageKey else { throw Self.unusableParent(handle, "is not a storage key that stays in this TPM") }
    let parent = StorageParent(handle: handle, area: area)
    do {
      _ = try tpm.load(blob, under: parent.reference(in: tpm))
    } catch let error as EnclaveError where error.response?.blamesRequest == true {
      throw error.response?.isWrongAuthValue == true ? Self.unusableParent(handle, "has a password") : elsewhere
    }
    return parent
  }

  private static func unusableParent(_ handle: UInt32, _ fault: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, "The key cannot be adopted: its parent, 0x\(String(handle, radix: 16)), \(fault).",
      hint: "Use it with the tool that made it.")
  }
}
