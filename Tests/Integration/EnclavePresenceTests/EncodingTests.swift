import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveTPMStructures
import EnclaveTestSupport
import Testing

/// A client and a service of different releases must understand each other, so these bytes never change.
@Suite struct EncodingTests {
  /// The generator of P-256 (SEC 2, 2.4.2).
  static let point =
    "046b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"
    + "4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"

  let requests: [(PresenceRequest, String)]
  let replies: [(PresenceReply, String)]

  init() throws {
    func run(_ byte: String) -> String { String(repeating: byte, count: 32) }
    let key = try P256PublicKey(x963Representation: bytes(Self.point))
    requests = [
      (.describe(.presence), "0101000b 010008 70726573656e6365"),
      (.describe(.biometryCurrentSet), "01010017 010014 62696f6d657472792d63757272656e742d736574"),
      (
        .approve(approval(.biometry, label: "k", reason: "é", reuse: 300)),
        "01020063 010008 62696f6d65747279 020022 000b\(run("ab")) 030001 6b 040002 c3a9 050004 0000012c 070020 \(run("d1"))"
      ),
      (.sign(nonce: someNonce, payload), "01030046 060020 \(run("4e")) 070020 \(run("d1"))"),
      (.sign(nonce: someNonce, .agree(peer: key)), "01030067 060020 \(run("4e")) 080041 \(Self.point)"),
    ]
    let denials: [PresenceReply.Denial] = [
      .refused, .cancelled, .noAgent, .unavailable, .notEnrolled, .notApproved, .malformed,
    ]
    replies =
      [
        (.description(PresenceBinding(serviceKey: key, user: 1000)), "01010048 010045 \(Self.point) 000003e8"),
        (
          .description(PresenceBinding(serviceKey: key, user: 0, enrolledSet: someNonce)),
          "01010068 010065 \(Self.point) 00000000 \(run("4e"))"
        ),
        (.notice("Hi"), "01020005 040002 4869"), (.approved, "01030000"),
        (
          .signed(try P256Signature(rawRepresentation: bytes(run("11") + run("22")))),
          "01040043 020040 \(run("11")) \(run("22"))"
        ),
      ] + zip(denials, 1...).map { (.denied($0, "No"), "01050009 030001 0\($1) 040002 4e6f") }
  }

  @Test func theEncodingsAreFrozen() throws {
    try expectFrozen(requests)
    try expectFrozen(replies)
  }

  @Test func whatIsOutOfRangeIsRefusedByName() throws {
    func take(_ bytes: [UInt8]) throws -> PresenceRequest? {
      var bytes = bytes
      return try Frame.take(PresenceRequest.self, from: &bytes)
    }
    expectError(.newerFormat, "has version 2") { try take([2]) }
    expectError(.inputTooLarge, "over 4096 bytes") { try take([1, 1, 0x0f, 0xfd]) }
    #expect(try take([1, 1, 0x0f, 0xfc]) == nil)
    for request in [approval(reuse: 301), approval(key: someName + [0]), approval(command: .sign(digest: [1]))] {
      expectError(.malformedInput, "fields") { try take(Frame.encode(PresenceRequest.approve(request))) }
    }
  }

  @Test func mutantsAreRefusedOrReadAsWhatTheySay() throws {
    try mutate(requests, seed: 5)
    try mutate(replies, seed: 6)
  }

  private func expectFrozen<Message: PresenceMessage & Equatable>(_ samples: [(Message, String)]) throws {
    for (message, hex) in samples {
      let frame = try bytes(hex)
      #expect(try Frame.encode(message).hex == frame.hex)
      var buffer = frame + [1]
      #expect(try Frame.take(Message.self, from: &buffer) == message && buffer == [1])
      for length in frame.indices {
        buffer = Array(frame.prefix(length))
        #expect(try Frame.take(Message.self, from: &buffer) == nil && buffer.count == length)
      }
    }
  }

  /// A message has one encoding, so whatever is accepted must encode to the bytes that were taken.
  private func mutate<Message: PresenceMessage>(_ samples: [(Message, String)], seed: UInt64) throws {
    var (random, accepted, refused) = (SeededGenerator(seed: seed), 0, 0)
    let frames = try samples.map { try bytes($1) }
    for round in 0..<4000 {
      var mutant = frames[round % frames.count]
      for _ in 0..<Int.random(in: 1...3, using: &random) where !mutant.isEmpty {
        let place = Int.random(in: mutant.indices, using: &random)
        switch Int.random(in: 0..<4, using: &random) {
        case 0: mutant[place] ^= 1 << UInt8.random(in: 0..<8, using: &random)
        case 1: mutant[place] = UInt8.random(in: 0...8, using: &random)
        case 2: mutant.remove(at: place)
        default: mutant.insert(contentsOf: random.bytes(count: Int.random(in: 1...4, using: &random)), at: place)
        }
      }
      // With its length put right, a mutant gets past the frame to the fields.
      if mutant.count >= 4, Bool.random(using: &random) {
        mutant.replaceSubrange(2..<4, with: Fields.bytes(of: UInt16(mutant.count - 4)))
      }
      var rest = mutant
      do {
        guard let message = try Frame.take(Message.self, from: &rest) else { continue }
        #expect(try Frame.encode(message) + rest == mutant, "\(mutant.hex)")
        accepted += 1
      } catch is EnclaveError { refused += 1 }
    }
    #expect(accepted > 100 && refused > 1000)
  }
}

private func bytes(_ hex: String) throws -> [UInt8] { try #require([UInt8](hex: hex)) }
