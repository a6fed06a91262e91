import EnclaveTPMDriver
import EnclaveTPMStructures

extension Enclave {
  func makeKey(accessControl: AccessControl, usage: KeyUsage, context: AuthenticationContext?) throws -> KeyFile {
    let template = try PublicArea.p256(attributes: accessControl.attributes(for: usage))
    return try withTPM { tpm in
      try StorageParent.withDefault(in: tpm, context: context) { parent in
        let reference = try parent.reference(in: tpm)
        let session = try tpm.startSession(saltedTo: reference)
        let blob = try tpm.create(
          template, authValue: .empty, under: reference, in: session.authorization(isLastUse: true))
        // Nobody should start encrypting to a key that would not load.
        _ = try tpm.load(blob, under: reference)
        return try KeyFile(blob: blob, parent: parent, origin: tpm.keyOrigin(), accessControl: accessControl)
      }
    }
  }

  /// Puts a known private key into the TPM, for `EnclaveTesting` alone.
  package func importKey(_ known: SoftwareP256Key, name: String?, usage: KeyUsage = .all) throws -> EnclaveKey {
    let attributes = try AccessControl.privateKeyUsage.attributes(for: usage).subtracting(.confined)
    let area = try PublicArea.p256(attributes: attributes, point: known.publicKey)
    let file = try withTPM { tpm in
      try StorageParent.withDefault(in: tpm, context: nil) { parent in
        let blob = try tpm.importInClear(known.scalar, as: area, under: parent.reference(in: tpm))
        return try KeyFile(blob: blob, parent: parent, origin: tpm.keyOrigin().union(.adopted))
      }
    }
    return try name.map { try keys.add(file, as: $0) } ?? EnclaveKey(file: file, name: nil, enclave: self)
  }
}

extension TPM {
  func keyOrigin() throws -> KeyFile.Origin { try identity().isSoftware ? .softwareTPM : [] }
}

extension AccessControl {
  func attributes(for usage: KeyUsage) throws -> ObjectAttributes {
    guard !usage.isEmpty, KeyUsage.all.isSuperset(of: usage) else {
      throw EnclaveError(.invalidArgument, "A key's usage must be signing, agreeing, or both.")
    }
    // With nothing to guess, `noDA` keeps power cuts and other keys' typos from locking the key out.
    return [.confined, .userWithAuth, .noDA, usage.attributes]
  }
}
