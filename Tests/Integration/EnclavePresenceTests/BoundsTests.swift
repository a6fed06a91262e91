import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import Glibc
import Testing

/// Clients that misbehave, and what they can cost the others.
@Suite struct BoundsTests {
  static let junk: [[UInt8]] =
    [
      Array("GET / HTTP/1.1\r\n\r\n".utf8), [0], [2], [1, 2, 0xff, 0xff], [1, 2, 0x0f, 0xfd], [1, 9, 0, 0],
      [1, 1, 0, 0],
      [1, 2, 0x0f, 0xfc] + [UInt8](repeating: 0, count: 20_000),
    ] + [0, 16, 31, 33, 64].compactMap { try? Frame.encode(PresenceRequest.sign(nonce: .init(0..<$0), payload)) }

  @Test(arguments: junk.indices) func junkEndsItsOwnConnectionAlone(index: Int) throws {
    let service = try Service()
    let (client, bystander) = (try service.connect(), try service.connect())
    for each in [client, bystander] { try each.approve(approval(reuse: 60)) }
    try client.send(bytes: Self.junk[index])
    #expect(try client.reply()?.denial == .malformed)
    #expect(try client.reply() == nil)
    _ = try bystander.signature()
  }

  @Test func aRequestMayComeInPiecesButNotSlowly() throws {
    let (service, bytes) = (try Service(), try Frame.encode(PresenceRequest.approve(approval())))
    let (prompt, slow) = (try service.connect(), try service.connect())
    for byte in bytes.prefix(4) {
      for client in [prompt, slow] { try client.send(bytes: [byte]) }
      try service.advance(.seconds(1))
    }
    try prompt.send(bytes: Array(bytes.dropFirst(4)))
    #expect(try prompt.answer() == .approved)
    try service.advance(.seconds(1))
    #expect(try slow.reply() == .denied(.unavailable, "The presence service waited too long for a request."))
    #expect(try slow.reply() == nil)
    _ = try prompt.signature()
  }

  @Test func anIdleConnectionIsClosed() throws {
    let service = try Service()
    let (idle, busy) = (try service.connect(), try service.connect())
    try service.advance(.seconds(299))
    _ = try busy.binding(.presence)
    try service.advance(.seconds(1))
    #expect(try idle.reply()?.denial == .unavailable)
    #expect(try idle.reply() == nil)
    try busy.approve(approval())
  }

  @Test func aDeadlinePassesWithNoOtherClientToWakeTheServer() throws {
    let folder = try Scratch()
    var limits = PresenceLimits()
    limits.idleTime = .milliseconds(20)
    let script = try ScriptedPresence(socket: folder.file("socket"), key: SoftwareP256Key(), limits: limits)
    defer { script.stop() }
    #expect(try RawClient(folder.file("socket")).reply()?.denial == .unavailable)
  }

  @Test func aClientThatNeverReadsIsDroppedAndBlocksNobody() throws {
    let service = try Service()
    let deaf = try service.connect()
    var sent = 0
    while sent < 100_000, (try? deaf.send(.describe(.presence))) != nil {
      try service.settle()
      sent += 1
    }
    #expect((10..<100_000).contains(sent))
    try service.connect().approve(approval())
  }

  @Test(arguments: [[], [1, 2, 0, 200, 1]] as [[UInt8]])
  func aThousandConnectionsCostTheirUserOnlyIdleOnes(bytes: [UInt8]) throws {
    let service = try Service()
    let (oldest, approved) = (try service.connect(), try service.connect())
    try approved.approve(approval(reuse: 60))
    let asking = try service.holdPrompt()
    let crowd = try Crowd(service.path, count: 1000, sending: bytes)
    let newcomer = try service.connect()
    _ = try newcomer.binding(.presence)
    #expect(try Crowd.stillOpen(in: crowd, onceAtMost: 64 - 3) == [64 - 3])
    #expect(try oldest.reply() == .denied(.unavailable, "The presence service has too many connections."))
    _ = try approved.signature()
    service.script.release(.approve)
    #expect(try asking.answer() == .approved)
    try newcomer.approve(approval())
  }

  @Test(.needsRoot, arguments: [[], [1, 2, 0, 200, 1], try Frame.encode(PresenceRequest.approve(approval()))])
  func aThousandConnectionsCostAnotherUserNothing(bytes: [UInt8]) throws {
    let service = try Service()
    let earlier = try ChildClient(service.path, user: bob)
    _ = try earlier.binding(.presence)
    let crowdPrompts = bytes.count > 5
    if crowdPrompts { service.script.enqueue(.hold) }
    let crowd = try Crowd(service.path, count: 1000, sending: bytes, user: alice)
    if crowdPrompts { try #require(service.script.waitForPrompts(1)) }
    for client in [try ChildClient(service.path, user: bob), earlier] { try client.approve(approval()) }
    #expect(try Crowd.stillOpen(in: crowd, onceAtMost: 64) == [64])
  }

  @Test(.needsRoot) func whenTheServiceIsFullWhoeverHoldsMostMakesRoom() throws {
    let service = try Service { $0.connections = 41 }
    let modest = try service.connect()
    let crowds = try [alice, bob].map { try Crowd(service.path, count: 100, user: $0) }
    let newcomer = try ChildClient(service.path, user: bob + 1)
    try newcomer.approve(approval())
    try modest.approve(approval())
    #expect(try Crowd.stillOpen(in: crowds[0], crowds[1], onceAtMost: 39).sorted() == [19, 20])
  }

  @Test func junkFillsNoLogAndHidesNoRefusal() throws {
    let service = try Service()
    for _ in 0..<100 {
      let client = try service.connect()
      try client.send(bytes: [9])
      #expect(try client.reply()?.denial == .malformed)
    }
    let client = try service.connect()
    for answer in [ScriptedPresence.Answer.cancel, .refuse] {
      service.script.defaultAnswer = answer
      for _ in 0..<30 { _ = try client.ask(.approve(approval())) }
    }
    try service.advance(.seconds(60))
    let log = service.script.log
    #expect(["dropped", "cancelled", "refused"].map { word in log.count { $0.hasPrefix(word) } } == [20, 20, 30])
    #expect(
      log.dropFirst(70) == [
        "left out: 80 more lines about bad requests and dropped connections",
        "left out: 10 more lines about unanswered prompts",
      ])
  }
}
