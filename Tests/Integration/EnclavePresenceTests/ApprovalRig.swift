import EnclaveCrypto
import EnclavePresence
import EnclaveSimulator
import EnclaveTPMDriver
import EnclaveTPMStructures
import EnclaveTesting
import EnclaveThrowaway
import Testing

/// The service's signature, and what the TPM is told that it covers.
struct Signed {
  let approval: Approval
  let signature: P256Signature

  func claiming(nonce: [UInt8]? = nil, command: [UInt8]? = nil, reference: [UInt8]? = nil) throws -> Signed {
    let claim = try Approval(
      nonce: nonce ?? approval.nonce, commandDigest: command ?? approval.commandDigest,
      reference: reference ?? approval.reference)
    return Signed(approval: claim, signature: signature)
  }
}

/// A service and a TPM, for keys whose whole policy is the service's approval.
struct ApprovalRig {
  struct Key {
    let blob: KeyBlob
    let factor: PresenceFactor
    let reference: [UInt8]
    var name: [UInt8] { blob.publicArea.name }
  }

  let service: Service
  let tpm: TPM
  let parent: Handle
  private let signer: PublicArea

  static func run(_ body: (ApprovalRig) throws -> Void) throws {
    let service = try Service()
    let signer = try PublicArea.policySigner(service.connect().binding(.presence).serviceKey)
    try SoftwareTPM.current.simulator.connect { tpm in
      try body(ApprovalRig(service: service, tpm: tpm, parent: tpm.createSaltKey(), signer: signer))
    }
  }

  func key(_ factor: PresenceFactor = .presence, of owner: (any Client)? = nil) throws -> Key {
    let reference = try (owner ?? service.connect()).binding(factor).reference(for: factor)
    let template = try PublicArea.p256(
      attributes: [.confined, .noDA, .sign, .decrypt],
      authPolicy: Policy.all(.signed(key: signer, reference: reference)).digest)
    let session = try tpm.startSession(saltedTo: parent).authorization(isLastUse: true)
    return Key(
      blob: try tpm.create(template, authValue: .empty, under: parent, in: session), factor: factor,
      reference: reference)
  }

  func approved(
    _ key: Key, _ command: KeyCommand = payload, nonce: [UInt8], factor: PresenceFactor? = nil, reuse: UInt32 = 0,
    by client: (any Client)? = nil
  ) throws -> Signed {
    let (client, factor) = (try client ?? service.connect(), factor ?? key.factor)
    let reference = try client.binding(factor).reference(for: factor)
    try client.approve(approval(factor, key: key.name, command: command, reuse: reuse))
    return Signed(
      approval: try Approval(nonce: nonce, commandDigest: command.digest(keyName: key.name), reference: reference),
      signature: try client.signature(command, nonce: nonce))
  }

  func session() throws -> Session { try tpm.startPolicySession(saltedTo: parent) }

  func present(_ signed: Signed, in session: Session) throws {
    try tpm.assertSigned(signed.approval, by: signer, signed.signature, in: session)
  }

  func perform(_ command: KeyCommand, with handle: Handle, in session: Session) throws {
    switch command {
    case .sign(let digest): _ = try tpm.sign(digest, as: 0x0b, with: handle, session.authorization())
    case .agree(let peer): _ = try tpm.agree(with: peer, using: handle, session.authorization())
    }
  }

  /// One operation in a new session, with whatever `signed` offers for that session's nonce.
  func use(_ key: Key, for command: KeyCommand = payload, _ signed: (_ nonce: [UInt8]) throws -> Signed) throws {
    let session = try session()
    defer { try? tpm.flush(session) }
    try present(signed(tpm.nonce(of: session)), in: session)
    let handle = try tpm.load(key.blob, under: parent)
    defer { try? tpm.flush(handle) }
    try perform(command, with: handle, in: session)
  }
}
