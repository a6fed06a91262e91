import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials

/// A P-256 key whose private half exists in clear only inside one TPM. It signs, agrees and decrypts.
public struct EnclaveKey: Sendable {
  /// A key's file takes kilobytes, which the items of a keychain would otherwise each have a copy of.
  private final class Shared: Sendable {
    let file: KeyFile

    init(_ file: KeyFile) { self.file = file }
  }

  private let shared: Shared
  /// The key's name in its store, or nil if it is not stored there.
  public let name: String?
  package let enclave: Enclave
  /// What the key is part of, such as a wallet, in mid-sentence. Messages name that in its place.
  package var owner: String?
  /// The keychain's reference to the item that is this key, by which a confined socket knows it.
  package var itemReference: [UInt8]?
  /// What an agent said of `usesEarlierPasscode`, which takes its home to tell.
  var usesEarlierPasscodeAtAgent: Bool = false
  /// Whether another program brought the file, and so may have named a parent that would cost a try.
  var isFromClient: Bool = false
  /// For an earlier key, the Name of the present one, whose password it shares.
  var passwordOwner: [UInt8]?
  /// What keeps it in the TPM, within `whileLoaded`.
  var holder: KeyHolder?

  init(file: KeyFile, name: String?, enclave: Enclave, owner: String? = nil) {
    shared = Shared(file)
    self.name = name
    self.enclave = enclave
    self.owner = owner
  }

  var file: KeyFile { shared.file }

  /// The public key, which verifies and encrypts with no TPM.
  public var publicKey: P256PublicKey { file.publicKey }
  /// What the TPM demands before it uses the key.
  public var accessControl: AccessControl { file.guards.accessControl }
  /// What the key may be used for.
  public var usage: KeyUsage { KeyUsage(file.blob.publicArea) }
  /// The key in a form that only its TPM can use: the content of its key file.
  public var dataRepresentation: Data { file.encoded }
  /// Whether the key belongs to a software TPM, and so is only as safe as that TPM's files.
  public var isSoftware: Bool { file.origin.contains(.softwareTPM) }
  /// False for a key that was imported into the TPM, of which a copy may exist elsewhere.
  public var wasGeneratedInTPM: Bool { attributes.contains(.sensitiveDataOrigin) && isNonExportable }

  package var isNonExportable: Bool { isImported || attributes.isSuperset(of: [.fixedTPM, .fixedParent]) }
  package var isImported: Bool { file.guards.importParent != nil }
  package var isAdopted: Bool { file.origin.contains(.adopted) }
  package var needsPassword: Bool { file.hasForeignPassword || accessControl.rules.hasPassword }
  package var hasPresenceBranch: Bool { file.guards.presence != nil }
  package var usesEarlierPasscode: Bool { usesEarlierPasscodeAtAgent || passcodeStanding == .earlier }
  package var pinnedIndices: PasscodeIndices? { file.guards.passcode?.indices }
  package var policy: Policy? { file.guards.policy }
  package var pinnedPCRs: PCRValues? { file.guards.pcrs }
  package var blob: KeyBlob { file.blob }
  package var parentHandle: UInt32 { file.parent.handle }

  /// Whether the key can do `operation`, as `SecKeyIsAlgorithmSupported` tells. This needs no TPM.
  public func supports(_ operation: KeyOperation) -> Bool { usage.contains(operation.usage) }

  /// Signs a message with ECDSA. The signature is low-S, and has been verified.
  public func signature(
    for message: some DataProtocol, hash: HashAlgorithm = .sha256, context: AuthenticationContext? = nil
  ) async throws -> P256Signature {
    try await signature(forDigest: hash.hash(message), context: context)
  }

  /// Signs a message that arrives in pieces, without holding it in memory.
  public func signature<Chunks: AsyncSequence>(
    forStream chunks: Chunks, hash: HashAlgorithm = .sha256, context: AuthenticationContext? = nil,
    isolation: isolated (any Actor)? = #isolation
  ) async throws -> P256Signature where Chunks.Element: DataProtocol {
    try require(.sign)
    let hasher = try MessageHasher(hash)
    for try await chunk in chunks {
      try Task.checkCancellation()
      try hasher.update(chunk)
    }
    return try await signature(forDigest: hasher.finish(), context: context)
  }

  /// Signs the digest of a message, made by any `HashAlgorithm`.
  public func signature(forDigest digest: some DataProtocol, context: AuthenticationContext? = nil) async throws
    -> P256Signature
  {
    let digest = Array(digest)
    return try await BlockingPool.run { try blocking.signature(forDigest: digest, context: context) }
  }

  /// Computes the ECDH secret that this key shares with the holder of `peer`.
  public func sharedSecret(with peer: P256PublicKey, context: AuthenticationContext? = nil) async throws
    -> P256SharedSecret
  {
    try await BlockingPool.run { try blocking.sharedSecret(with: peer, context: context) }
  }

  /// Decrypts a message in Apple's ECIES. Without `algorithm`, it takes whichever variant authenticates.
  public func decrypt(
    _ ciphertext: some DataProtocol, algorithm: ECIESAlgorithm? = nil, context: AuthenticationContext? = nil
  ) async throws -> Data {
    let message = try ECIESMessage(parsing: Data(ciphertext))
    return try await BlockingPool.run { try blocking.decrypt(message, algorithm: algorithm, context: context) }
  }

  /// The same operations for code that is not `async`. They block the calling thread.
  public var blocking: Blocking { Blocking(key: self) }

  /// The same key, reached through `enclave`, and called `name` in prompts and messages.
  package func moved(to enclave: Enclave, named name: String?) -> EnclaveKey {
    EnclaveKey(file: file, name: name, enclave: enclave)
  }

  /// How messages refer to this key, in mid-sentence.
  var label: String { owner ?? name.map { "the key \"\($0)\"" } ?? "the key" }

  var facts: EnclaveError.Facts { EnclaveError.Facts(keyName: name) }

  package func require(_ needed: KeyUsage) throws {
    guard !usage.contains(needed) else { return }
    let verb = needed == .sign ? "sign" : "agree or decrypt"
    throw EnclaveError(
      .invalidArgument, "The TPM does not allow \(label) to \(verb): it was made for another use.",
      cause: needed == .sign ? .cannotSign : .cannotAgree, facts: facts, hint: "Use another key.")
  }

  private var attributes: ObjectAttributes { file.blob.publicArea.attributes }
}

extension EnclaveKey: CustomStringConvertible {
  /// The key's name and thumbprint, and whether it is a software key.
  public var description: String {
    "\(name ?? "unnamed key") (\(publicKey.thumbprint)\(isSoftware ? ", software" : ""))"
  }
}

extension EnclaveKey {
  /// The blocking forms of a key's operations.
  public struct Blocking: Sendable {
    let key: EnclaveKey

    /// Signs a message with ECDSA. The signature is low-S, and has been verified.
    public func signature(
      for message: some DataProtocol, hash: HashAlgorithm = .sha256, context: AuthenticationContext? = nil
    ) throws -> P256Signature {
      try signature(forDigest: hash.hash(message), context: context)
    }

    /// Signs a message that arrives in pieces, without holding it in memory.
    public func signature(
      forStream chunks: some Sequence<some DataProtocol>, hash: HashAlgorithm = .sha256,
      context: AuthenticationContext? = nil
    ) throws -> P256Signature {
      try key.require(.sign)
      let hasher = try MessageHasher(hash)
      for chunk in chunks { try hasher.update(chunk) }
      return try signature(forDigest: hasher.finish(), context: context)
    }

    /// Signs the digest of a message, made by any `HashAlgorithm`.
    public func signature(forDigest digest: some DataProtocol, context: AuthenticationContext? = nil) throws
      -> P256Signature
    {
      let digest = try EnclaveKey.fitted(digest)
      try key.require(.sign)
      return try key.enclave.keyOperator.signature(forDigest: digest, by: key, context: context)
    }

    /// Computes the ECDH secret that this key shares with the holder of `peer`.
    public func sharedSecret(with peer: P256PublicKey, context: AuthenticationContext? = nil) throws -> P256SharedSecret
    {
      try key.require(.agree)
      return try key.enclave.keyOperator.sharedSecret(with: peer, of: key, context: context)
    }

    /// Decrypts a message in Apple's ECIES. Without `algorithm`, it takes whichever variant authenticates.
    public func decrypt(
      _ ciphertext: some DataProtocol, algorithm: ECIESAlgorithm? = nil, context: AuthenticationContext? = nil
    ) throws -> Data {
      try decrypt(ECIESMessage(parsing: Data(ciphertext)), algorithm: algorithm, context: context)
    }

    package func decrypt(
      _ message: ECIESMessage, algorithm: ECIESAlgorithm? = nil, context: AuthenticationContext? = nil
    ) throws -> Data {
      try key.decrypting(context: context) {
        try message.open(with: $0.blocking.sharedSecret(with: message.ephemeralKey, context: $1), algorithm: algorithm)
      }
    }

    /// As `decrypt`, into memory that is wiped.
    package func decryptSecret(_ message: ECIESMessage, algorithm: ECIESAlgorithm?, context: AuthenticationContext?)
      throws -> SecretBytes
    {
      try key.decrypting(context: context) {
        try message.openSecret(
          with: $0.blocking.sharedSecret(with: message.ephemeralKey, context: $1), algorithm: algorithm)
      }
    }

    /// Signs every digest of `batch`, in order.
    package func sign(_ batch: some SigningBatch, context: AuthenticationContext?) throws {
      try key.require(.sign)
      try key.enclave.keyOperator.sign(batch, by: key, context: context)
    }
  }

  /// The 32 bytes that ECDSA on P-256 makes of a digest. Most TPMs take no other length.
  static func fitted(_ digest: some DataProtocol) throws -> [UInt8] {
    guard HashAlgorithm.all.contains(where: { $0.digestLength == digest.count }) else {
      throw EnclaveError(
        .malformedInput, "A digest is 20, 28, 32, 48 or 64 bytes long, and this one has \(digest.count).",
        hint: "Hash the message first, or sign the message itself.")
    }
    let bytes = Array(digest)
    return bytes.count == 32 ? bytes : [UInt8](repeating: 0, count: max(32 - bytes.count, 0)) + bytes.prefix(32)
  }
}
