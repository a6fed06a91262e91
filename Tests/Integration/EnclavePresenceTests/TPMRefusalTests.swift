import EnclaveCrypto
import EnclavePresence
import EnclaveSimulator
import EnclaveTPMDriver
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import Glibc
import Testing

/// Drives the TPM with the service's approvals directly, so that no check of the client's is in the way.
@Suite(.softwareTPM) struct TPMRefusalTests {
  /// TPM_RC_NONCE, for the first parameter.
  let staleNonce: UInt32 = 0x1cf
  /// TPM_RC_SIGNATURE, for the fifth parameter.
  let badSignature: UInt32 = 0x5db
  /// TPM_RC_POLICY_FAIL, for the first session.
  let policyFailed: UInt32 = 0x99d

  @Test(arguments: PresenceFactor.allCases) func anApprovalWorksOnce(factor: PresenceFactor) throws {
    try ApprovalRig.run { rig in
      let key = try rig.key(factor)
      var first: Signed?
      try rig.use(key) { nonce in
        let signed = try rig.approved(key, nonce: nonce)
        first = signed
        return signed
      }
      let used = try #require(first)
      #expect(refusal { try rig.use(key) { _ in used } } == staleNonce)
      #expect(refusal { try rig.use(key) { try used.claiming(nonce: $0) } } == badSignature)
    }
  }

  @Test func anApprovalWorksOnceInItsOwnSessionToo() throws {
    try ApprovalRig.run { rig in
      let (key, tpm) = (try rig.key(), rig.tpm)
      let (handle, session) = (try tpm.load(key.blob, under: rig.parent), try rig.session())
      let signed = try rig.approved(key, nonce: tpm.nonce(of: session))
      try rig.present(signed, in: session)
      try rig.perform(payload, with: handle, in: session)
      #expect(refusal { try rig.perform(payload, with: handle, in: session) } == policyFailed)
      #expect(refusal { try rig.present(signed, in: session) } == staleNonce)
    }
  }

  @Test(arguments: [0, 60] as [UInt32]) func anApprovalIsForOnePayload(reuse: UInt32) throws {
    let peers = try (0..<2).map { _ in KeyCommand.agree(peer: try SoftwareP256Key().publicKey) }
    for (command, other) in [(payload, otherPayload), (peers[0], peers[1]), (payload, peers[0])] {
      try ApprovalRig.run { rig in
        let key = try rig.key()
        let signed = { (nonce: [UInt8]) in try rig.approved(key, command, nonce: nonce, reuse: reuse) }
        try rig.use(key, for: command, signed)
        #expect(refusal { try rig.use(key, for: other, signed) } == policyFailed)
        for claim in [try other.digest(keyName: key.name), []] {
          let code = refusal { try rig.use(key, for: other) { try signed($0).claiming(command: claim) } }
          #expect(code == badSignature)
        }
      }
    }
  }

  @Test func anApprovalIsForOneKey() throws {
    try ApprovalRig.run { rig in
      let (key, twin) = (try rig.key(), try rig.key())
      try rig.use(twin) { try rig.approved(twin, nonce: $0) }
      #expect(refusal { try rig.use(twin) { try rig.approved(key, nonce: $0) } } == policyFailed)
      let claim = try payload.digest(keyName: twin.name)
      #expect(
        refusal { try rig.use(twin) { try rig.approved(key, nonce: $0).claiming(command: claim) } } == badSignature)
    }
  }

  @Test(arguments: PresenceFactor.allCases) func anApprovalIsForOneFactor(factor: PresenceFactor) throws {
    try ApprovalRig.run { rig in
      let key = try rig.key(factor)
      try rig.use(key) { try rig.approved(key, nonce: $0) }
      for other in PresenceFactor.allCases where other != factor {
        try expectRefusals(of: key, on: rig) { try rig.approved(key, nonce: $0, factor: other) }
      }
    }
  }

  @Test func anApprovalIsForOneSetOfPrints() throws {
    try ApprovalRig.run { rig in
      let (current, any) = (try rig.key(.biometryCurrentSet), try rig.key(.biometry))
      try rig.use(current) { try rig.approved(current, nonce: $0) }
      rig.service.script.changeEnrolledPrints()
      try expectRefusals(of: current, on: rig) { try rig.approved(current, nonce: $0) }
      try rig.use(any) { try rig.approved(any, nonce: $0) }
    }
  }

  @Test(.needsRoot) func anApprovalIsForOneUser() throws {
    try ApprovalRig.run { rig in
      let (owner, other) = (
        try ChildClient(rig.service.path, user: alice), try ChildClient(rig.service.path, user: bob)
      )
      let key = try rig.key(of: owner)
      try rig.use(key) { try rig.approved(key, nonce: $0, by: owner) }
      try expectRefusals(of: key, on: rig) { try rig.approved(key, nonce: $0, by: other) }
      try expectRefusals(of: key, on: rig) { try rig.approved(key, nonce: $0) }
    }
  }

  /// An approval under another reference fails as it stands, and fails when it claims the key's own.
  private func expectRefusals(of key: ApprovalRig.Key, on rig: ApprovalRig, _ signed: ([UInt8]) throws -> Signed) throws
  {
    #expect(refusal { try rig.use(key, signed) } == policyFailed)
    #expect(refusal { try rig.use(key) { try signed($0).claiming(reference: key.reference) } } == badSignature)
  }

  private func refusal(_ body: () throws -> Void) -> UInt32? {
    #expect(throws: EnclaveError.self, performing: body)?.tpmCode
  }
}
