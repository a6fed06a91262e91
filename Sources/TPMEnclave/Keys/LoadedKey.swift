import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

/// A key inside the TPM, for the length of one connection.
package final class LoadedKey {
  private let key: EnclaveKey
  private let tpm: TPM
  private let handle: Handle
  private let parent: Handle
  private let password: SecretBytes
  private var session: Session?

  fileprivate init(_ key: EnclaveKey, password: SecretBytes, in tpm: TPM, context: AuthenticationContext?) throws {
    self.key = key
    self.tpm = tpm
    self.password = password
    (handle, parent) = try key.load(into: tpm, context: context)
  }

  /// Whether someone else is waiting for the TPM.
  package var shouldYield: Bool { tpm.isWanted }

  package func signature(forDigest digest: some DataProtocol, isLastUse: Bool = false) throws -> P256Signature {
    let digest = try Self.fitted(digest)
    guard let hash = key.file.blob.publicArea.ecdsaHash else { throw TPM.impossibleAnswer }
    let signature = try authorized(carryingSecret: false, isLastUse: isLastUse) {
      try tpm.sign(digest, as: hash, with: handle, $0).lowS
    }
    // Where another program shares an unmanaged TPM, our handle can come to name its key, with no error.
    guard key.publicKey.isValidSignature(signature, forDigest: digest) else { throw TPM.impossibleAnswer }
    return signature
  }

  func sharedSecret(with peer: P256PublicKey) throws -> P256SharedSecret {
    try authorized(carryingSecret: true, isLastUse: true) {
      P256SharedSecret(try tpm.agree(with: peer, using: handle, $0))
    }
  }

  /// The 32 bytes that ECDSA on P-256 makes of a digest. Most TPMs take no other length.
  static func fitted(_ digest: some DataProtocol) throws -> [UInt8] {
    guard HashAlgorithm.all.contains(where: { $0.digestLength == digest.count }) else {
      throw EnclaveError(
        .malformedInput, "A digest is 20, 28, 32, 48 or 64 bytes long, and this one has \(digest.count).",
        hint: "Hash the message first, or sign the message itself.")
    }
    return [UInt8](repeating: 0, count: max(32 - digest.count, 0)) + digest.prefix(32)
  }

  private func authorized<Value>(
    carryingSecret: Bool, isLastUse: Bool, _ command: (Authorization) throws -> Value
  ) throws -> Value {
    do {
      guard carryingSecret || !password.isEmpty else { return try command(.empty) }
      let session = try self.session ?? tpm.startSession(saltedTo: parent)
      self.session = isLastUse ? nil : session
      return try command(session.authorization(proving: password, isLastUse: isLastUse))
    } catch let error as EnclaveError where error.response?.isWrongAuthValue == true && key.isAdopted {
      throw EnclaveError(
        .authenticationFailed, "The password of \(key.label) is wrong.",
        hint: key.needsPassword
          ? "Wrong guesses can lock the TPM out for a while."
          : "Its file says that it has none. Adopt it again with --password-file.", tpmCode: error.tpmCode)
    }
  }
}

extension EnclaveKey {
  func withLoadedKey<Value>(
    for usage: KeyUsage, context: AuthenticationContext?, _ body: (LoadedKey) throws -> Value
  ) throws -> Value {
    try require(usage)
    let password = try foreignAuthValue(from: context)
    return try enclave.withTPM { try body(LoadedKey(self, password: password, in: $0, context: context)) }
  }

  /// Other tools use a password's own bytes, and hash one that is too long for the TPM.
  private func foreignAuthValue(from context: AuthenticationContext?) throws -> SecretBytes {
    guard needsPassword else { return .empty }
    guard let password = context?.credentials.known(CredentialRequest(.password, message: "")) else {
      throw EnclaveError(
        .authenticationRequired, "A password is needed to use \(label).",
        hint: "Pass it with --password-file. If it has none, adopt it again with `--password-file /dev/null`.")
    }
    let hash = file.blob.publicArea.nameAlgorithm
    guard password.count > hash.digestLength else { return password }
    var digest = try password.withUnsafeBytes { try hash.hash($0) }
    defer { digest.withUnsafeMutableBytes(SecretBytes.wipe) }
    return SecretBytes(digest)
  }
}
