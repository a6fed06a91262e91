import EnclavePKI
import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

/// Which of its maker's certificates a TPM shows when it enrols a key.
public struct Endorsement: Sendable {
  /// The first that the TPM has, of those for its P-256, RSA 2048, P-384 and RSA 3072 endorsement keys.
  public static let automatic: Endorsement = Endorsement(kind: nil, file: nil)
  /// The one for the RSA 2048 endorsement key.
  public static let rsa2048: Endorsement = Endorsement(kind: .rsa2048, file: nil)
  /// The one for the RSA 3072 endorsement key.
  public static let rsa3072: Endorsement = Endorsement(kind: .rsa3072, file: nil)
  /// The one for the P-256 endorsement key.
  public static let p256: Endorsement = Endorsement(kind: .p256, file: nil)
  /// The one for the P-384 endorsement key.
  public static let p384: Endorsement = Endorsement(kind: .p384, file: nil)

  /// A certificate that the maker publishes and the TPM does not hold: PEM, DER, or the JSON of Intel's service.
  /// Intermediates may come with it.
  public static func certificate(_ file: Data) -> Endorsement { Endorsement(kind: nil, file: file) }

  let kind: Certificate.KeyKind?
  let file: Data?
}

/// Finds a TPM's endorsement keys and their certificates, within one connection. It stores nothing in the TPM.
final class Endorser {
  struct Identity {
    let key: PublicArea
    let certificate: Certificate
    let intermediates: [Certificate]
  }

  private let prover: Prover
  private let credentials: Credentials
  private let indices: [UInt32]
  private var tpm: TPM { prover.tpm }

  init(_ prover: Prover, _ credentials: Credentials) throws {
    self.prover = prover
    self.credentials = credentials
    indices = try prover.tpm.handles(.nvIndex)
  }

  /// `given` are the user's own certificates, which take the place of those in the TPM.
  func identity(of kind: Certificate.KeyKind?, given: [Certificate]) throws -> Identity {
    let stored = given.isEmpty ? EndorsementProfile.all.filter { kind == nil || kind == $0.kind } : []
    var problem: EnclaveError?
    for profile in stored {
      guard let content = try read(profile.certificateIndex) else { continue }
      let certificates = CertificateFile(stored: content).certificates
      if let found = try identity(among: certificates) { return found }
      let fault = certificates.isEmpty ? "cannot be read" : "is for no key that this TPM has"
      problem = EnclaveError(
        .malformedInput, "The endorsement certificate at 0x\(String(profile.certificateIndex, radix: 16)) \(fault).",
        cause: .noEndorsementCertificate, hint: Self.fetchHint)
    }
    if let found = try identity(among: given) { return found }
    guard given.isEmpty else {
      throw EnclaveError(
        .wrongTPM, "The certificate is not for this TPM's \(Certificate.KeyKind.allInWords) endorsement key.",
        hint: "Check that it was fetched for this machine.")
    }
    let kinds = kind?.rawValue ?? Certificate.KeyKind.allInWords
    throw problem
      ?? EnclaveError(
        .notFound, "The TPM has no endorsement certificate for \(kinds), so nothing shows that it is a real one.",
        cause: .noEndorsementCertificate, hint: Self.fetchHint)
  }

  /// Nil if this TPM lacks that endorsement key.
  func activate(_ credential: WrappedCredential, for object: Handle, under wanted: PublicArea) throws -> SecretBytes? {
    guard let (key, area) = try find(oneOf: [wanted.certifiableKey].compactMap { $0 }) else { return nil }
    func open(_ authorization: Authorization) throws -> SecretBytes {
      try prover.proving(.empty, isLastUse: true) {
        try tpm.activate(credential, for: object, cover: $0, endorsementKey: key, authorization)
      }
    }
    if area.attributes.contains(.userWithAuth) { return try open(.empty) }
    return try prover.satisfying([]) { policy in
      try asEndorser { try tpm.assertEndorsement($0, in: policy) }
      return try open(policy.authorization(isLastUse: true))
    }
  }

  private static let fetchHint: String =
    "Some makers publish it instead: fetch it with `tpm2_getekcertificate`."

  private func identity(among certificates: [Certificate]) throws -> Identity? {
    // An issuer's key is in no TPM, and looking for it could mean deriving an RSA key for nothing.
    let leaves = certificates.filter(\.mayBeForEndorsementKey)
    guard let (_, key) = try find(oneOf: (leaves.isEmpty ? certificates : leaves).compactMap(\.key)),
      let leaf = certificates.first(where: { $0.key == key.certifiableKey })
    else { return nil }
    // A certificate may run on from one index into the next.
    let chain = try indices.filter(EndorsementProfile.chainIndices.contains).flatMap { try read($0) ?? [] }
    return Identity(
      key: key, certificate: leaf,
      intermediates: certificates.filter { $0.der != leaf.der } + CertificateFile(stored: chain).certificates)
  }

  /// Looks among the persistent keys first, which takes neither time nor a password.
  private func find(oneOf wanted: [Certificate.Key]) throws -> (Handle, PublicArea)? {
    func isWanted(_ area: PublicArea) -> Bool { area.isEndorsementKey && wanted.contains { $0 == area.certifiableKey } }
    guard !wanted.isEmpty else { return nil }
    for handle in try tpm.handles(.persistent) where EndorsementProfile.persistentHandles.contains(handle) {
      if let area = try tpm.readPublic(at: handle), isWanted(area) {
        return (try tpm.pinnedObject(at: handle, area), area)
      }
    }
    let kinds = wanted.map(\.kind)
    // A maker's own template may put one kind of key in the place of another.
    let profiles = EndorsementProfile.all.filter { kinds.contains($0.kind) }
    let others = EndorsementProfile.all.filter { !kinds.contains($0.kind) && indices.contains($0.templateIndex) }
    let certified = profiles.filter { indices.contains($0.certificateIndex) }
    for profile in certified + profiles.filter({ !certified.contains($0) }) + others {
      let (stored, nonce) = (try read(profile.templateIndex), try profile.nonceIndex.flatMap(read))
      guard let template = try? profile.template(stored: stored, nonce: nonce),
        kinds.contains(where: { $0 == template.certifiableKind })
      else { continue }
      guard let (key, area) = try derive(template) else { continue }
      if isWanted(area) { return (key, area) }
      try tpm.flush(key)
    }
    return nil
  }

  /// Nil if the TPM cannot make such a key, as many cannot for P-384 or RSA 3072.
  private func derive(_ template: PublicArea) throws -> (Handle, PublicArea)? {
    do {
      return try asEndorser { try tpm.createEndorsementKey(template, $0) }
    } catch let error as EnclaveError where error.blamesParameter && template.nameAlgorithm != .sha256 {
      return nil
    }
  }

  private func asEndorser<Value>(_ command: (Authorization) throws -> Value) throws -> Value {
    try tpm.withEndorsementPassword(credentials) { $0.isEmpty ? try command(.empty) : try prover.proving($0, command) }
  }

  private func read(_ handle: UInt32) throws -> [UInt8]? {
    guard indices.contains(handle), let area = try tpm.readIndex(at: handle), area.isWritten else { return nil }
    if area.isFreeToRead || area.isReadByItselfAlone { return try tpm.read(area) }
    return try tpm.asOwner(to: "read its endorsement certificate", credentials) { owner in
      defer { try? tpm.end(owner) }
      return try tpm.read(area, asOwner: owner)
    }
  }
}
