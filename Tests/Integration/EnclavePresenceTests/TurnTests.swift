import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import Glibc
import Testing

/// What goes on while a prompt waits.
@Suite struct TurnTests {
  let service: Service

  init() throws { service = try Service() }

  @Test func aUsersPromptsComeOneAtATimeInOrder() throws {
    let first = try service.holdPrompt()
    let (third, second, leaver) = (try service.connect(), try service.connect(), try service.connect())
    for (client, reason) in [(second, "second"), (leaver, "leaver"), (third, "third")] {
      try client.send(.approve(approval(reason: reason)))
      try service.advance(.seconds(1))
    }
    leaver.hangUp()
    try service.settle()
    #expect(service.script.prompts.count == 1)
    service.script.release(.refuse)
    #expect(try [first, second, third].map { try $0.answer()?.denial } == [.refused, nil, nil])
    #expect(service.script.prompts.dropFirst().map { $0.split(separator: " ").last } == ["\"second\"", "\"third\""])
  }

  @Test func anEarlierApprovalGoesOnSigning() throws {
    let client = try service.connect()
    try client.approve(approval(reuse: 60))
    let asking = try service.holdPrompt()
    _ = try client.signature()
    #expect(try service.connect().denialToSign() == .notApproved)
    service.script.release(.approve)
    #expect(try asking.answer() == .approved)
  }

  @Test(.needsRoot) func usersDoNotWaitForEachOther() throws {
    let (slow, quick) = (try ChildClient(service.path, user: alice), try ChildClient(service.path, user: bob))
    service.script.enqueue(.hold)
    try slow.send(.approve(approval()))
    try #require(service.script.waitForPrompts(1))
    try quick.approve(approval())
    _ = try quick.signature()
    service.script.release(.refuse)
    #expect(try slow.answer()?.denial == .refused)
    #expect(service.script.shown.map(\.caller.user) == [alice, bob])
  }

  @Test func aClientThatDiesHasItsPromptWithdrawn() throws {
    let (doomed, next) = (try ChildClient(service.path), try service.connect())
    service.script.enqueue(.hold, .refuse)
    try doomed.send(.approve(approval()))
    try #require(service.script.waitForPrompts(1))
    try next.send(.approve(approval()))
    doomed.program.process.signal(SIGKILL)
    #expect(service.script.waitForWithdrawals(1))
    #expect(try next.answer()?.denial == .refused)
    #expect(service.script.log.map { $0.prefix { $0 != ":" } } == ["cancelled", "refused"])
  }

  @Test func anAbandonedPromptIsWithdrawn() throws {
    let client = try service.holdPrompt()
    try service.advance(.seconds(300))
    #expect(try client.answer() == .denied(.cancelled, "Nobody answered the prompt within 5 minutes."))
    #expect(service.script.waitForWithdrawals(1))
  }

  @Test func aRequestCannotBeSwappedUnderItsPrompt() throws {
    let client = try service.holdPrompt()
    #expect(try client.ask(.approve(approval(command: otherPayload)))?.denial == .malformed)
    #expect(try client.reply() == nil)
    #expect(service.script.waitForWithdrawals(1))
  }

  @Test func stoppingWithdrawsEveryPrompt() throws {
    let client = try service.holdPrompt()
    service.script.stop()
    #expect(service.script.withdrawals == 1)
    #expect(try client.answer() == .denied(.unavailable, "The presence service has stopped."))
    #expect(try client.reply() == nil)
  }
}
