import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveTPMStructures
import EnclaveTesting
import Glibc
import Testing

/// What the service will sign, and when.
@Suite struct ApprovalTests {
  let service: Service
  let client: RawClient

  init() throws {
    service = try Service()
    client = try service.connect()
  }

  @Test func nothingIsSignedWithoutAnApproval() throws {
    #expect(try client.denialToSign() == .notApproved)
    service.script.enqueue(.refuse, .cancel, .noAgent)
    for denial in [PresenceReply.Denial.refused, .cancelled, .noAgent] {
      #expect(try client.ask(.approve(approval(reuse: 60)))?.denial == denial)
      #expect(try client.denialToSign() == .notApproved)
    }
  }

  @Test func oneApprovalGivesOneSignatureOnItsOwnConnection() throws {
    try client.approve(approval())
    #expect(try service.connect().denialToSign() == .notApproved)
    _ = try client.signature()
    #expect(try client.denialToSign() == .notApproved)
  }

  @Test func anApprovalOfEveryKeyCoversItsFactorUntilItEnds() throws {
    func denial(for factor: PresenceFactor) throws -> PresenceReply.Denial? {
      try client.ask(.signForKey(nonce: someNonce, payload, keyName: approval().keyName, factor))?.denial
    }
    try client.approve(approval(reuse: 60))
    #expect(try denial(for: .presence) == .notApproved)
    let ofEveryKey = ApprovalRequest(ofEveryKeyBy: .presence, reason: "", reuseSeconds: 60)
    try client.approve(ofEveryKey)
    #expect(service.script.prompts.last?.contains("all of your keys") == true)
    #expect(try [denial(for: .presence), denial(for: .presence), denial(for: .biometry)] == [nil, nil, .notApproved])
    try client.approve(ofEveryKey)
    try service.advance(.seconds(60))
    #expect(try denial(for: .presence) == .notApproved)
  }

  @Test func askingForAnotherCommandEndsTheApproval() throws {
    try client.approve(approval())
    #expect(try client.denialToSign(otherPayload) == .notApproved)
    #expect(try client.denialToSign() == .notApproved)
  }

  @Test func aNewPromptEndsTheEarlierApproval() throws {
    try client.approve(approval(reuse: 60))
    service.script.enqueue(.refuse)
    #expect(try client.ask(.approve(approval()))?.denial == .refused)
    #expect(try client.denialToSign() == .notApproved)
  }

  @Test(arguments: [(119, nil), (120, .notApproved)] as [(Int, PresenceReply.Denial?)], [0, 1] as [UInt32])
  func theApprovedCommandWaitsTwoMinutes(outcome: (after: Int, denial: PresenceReply.Denial?), reuse: UInt32) throws {
    try client.approve(approval(reuse: reuse))
    try service.advance(.seconds(outcome.after))
    #expect(try client.denialToSign() == outcome.denial)
    #expect(try client.denialToSign() == .notApproved)
  }

  @Test func aReuseTimeCoversAnyCommandUntilItEnds() throws {
    try client.approve(approval(reuse: 30))
    for command in [payload, otherPayload, .agree(peer: try SoftwareP256Key().publicKey)] {
      _ = try client.signature(command)
    }
    #expect(try service.connect().denialToSign() == .notApproved)
    try service.advance(.seconds(29))
    _ = try client.signature()
    try service.advance(.seconds(1))
    #expect(try client.denialToSign() == .notApproved)
    #expect(service.script.prompts.count == 1)
  }

  @Test func aChangeOfPrintsEndsAReuseTimeForTheCurrentSetAlone() throws {
    let other = try service.connect()
    try client.approve(approval(.biometryCurrentSet, reuse: 60))
    try other.approve(approval(.biometry, reuse: 60))
    _ = try client.signature()
    service.script.changeEnrolledPrints()
    #expect(try client.denialToSign() == .notApproved)
    _ = try other.signature()
    service.script.removeEnrolledPrints()
    #expect(try other.denialToSign() == .notEnrolled)
  }

  @Test func aFingerEnrolledDuringThePromptApprovesNothing() throws {
    let asking = try service.holdPrompt(approval(.biometryCurrentSet))
    service.script.changeEnrolledPrints()
    service.script.release(.approve)
    #expect(try asking.answer() == .denied(.notEnrolled, "The enrolled fingerprints changed during the prompt."))
    #expect(try asking.denialToSign() == .notApproved)
  }

  @Test func withNoPrintsNobodyIsAskedForAFinger() throws {
    service.script.removeEnrolledPrints()
    #expect(try client.ask(.describe(.biometry))?.denial == .notEnrolled)
    #expect(try client.ask(.approve(approval(.biometry)))?.denial == .notEnrolled)
    #expect(service.script.prompts.isEmpty)
    #expect(try client.binding(.presence).user == geteuid())
  }

  @Test func theLogSaysWhoAnsweredWhatAndHoldsNoPayloadOrReason() throws {
    service.script.enqueue(.approve, .refuse)
    try client.approve(approval(.biometry, reason: "Pay Bob", reuse: 30))
    _ = try client.signature()
    _ = try client.ask(.approve(approval(command: .agree(peer: SoftwareP256Key().publicKey))))
    let program = try #require(service.script.shown.first).caller.program
    let (who, key) = (
      "user \(geteuid()), process \(getpid()), program \"\(program)\"", "key \(someName.hex) \"device\""
    )
    #expect(
      service.script.log == [
        "approved: \(who): biometry, sign with \(key), reuse 30 s",
        "refused: \(who): presence, decrypt or agree on a secret with \(key): The user was not recognised.",
      ])
  }
}
