import EnclaveSystem
import EnclaveTPMDriver

extension EnclaveKey {
  /// Loads the key: in one TPM command where its parent is at the pinned handle, and else by finding that parent.
  /// `lookingFirst` spends a command to be sure that no try is spent.
  func load(into tpm: TPM, lookingFirst: Bool = false, _ credentials: Credentials) throws -> (
    key: Handle, parent: Handle
  ) {
    let pinned = file.parent
    // A load under a stranger's key can count as a wrong guess. After that has happened once, look first.
    let marker = try? strangerMarker()
    if !lookingFirst, let marker, (try? Files.exists(marker)) == false {
      do {
        let parent = try pinned.reference(in: tpm)
        return (try tpm.load(file.blob, under: parent), parent)
      } catch let error as EnclaveError where error.response?.blamesRequest == true || error.response == .lockout {
        if error.response == .authorizationFailed {
          try? Files.write([UInt8](), to: marker, mode: 0o600, replacing: true)
        }
      }
    }
    return try pinned.find(for: label, in: tpm, credentials) { parent in
      do { return (try tpm.load(file.blob, under: parent), parent) } catch let error as EnclaveError {
        throw explained(error)
      }
    }
  }

  private func strangerMarker() throws -> String {
    let place = try HashAlgorithm.sha256.hash(Array("\(enclave.tpm) \(file.parent.handle)".utf8)).prefix(12).hex
    return try "\(enclave.runtimeDirectory())/stranger-\(place)"
  }

  /// Explains a refusal to load under the right parent.
  private func explained(_ refusal: EnclaveError) -> EnclaveError {
    guard let response = refusal.response, response.blamesRequest, !response.isWrongAuthValue else { return refusal }
    return EnclaveError(
      .malformedInput, "The TPM will not load \(label), though its parent is there: the key's data is damaged.",
      hint: "Restore it from a backup.", tpmCode: refusal.tpmCode)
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
      throw EnclaveError(
        .wrongTPM, wrongTPM, cause: .parentReplaced,
        hint: "If only its parent key was replaced, the owner password derives that again.")
    }
    throw EnclaveError(
      .wrongTPM, wrongTPM,
      cause: .otherTPM,
      hint: "A key works only in the TPM that made it. Keep its file: if another tool "
        + "made the parent at 0x\(String(handle, radix: 16)) and removed it, putting that back revives the key.")
  }
}
