import EnclaveCrypto
import EnclavePresence
import EnclaveTPMStructures

/// Both directions of the presence service's protocol.
struct PresenceEntries {
  func all() throws -> [FuzzEntry] {
    let (key, digest) = (try Samples().key, [UInt8](filler: 1))
    let commands: [KeyCommand] = [.sign(digest: digest), .agree(peer: key.publicKey)]
    let requests = commands.flatMap { command -> [PresenceRequest] in
      let approval = ApprovalRequest(
        factor: .biometry, keyName: .init(filler: 2, 34), keyLabel: "key", command: command,
        reason: String(repeating: "é", count: 255), reuseSeconds: 10)
      return [
        .approve(approval), .sign(nonce: digest, command),
        .approve(ApprovalRequest(ofEveryKeyBy: .presence, reason: "r", reuseSeconds: 1)),
        .signForKey(nonce: digest, command, keyName: approval.keyName, .biometry),
      ]
    }
    let replies: [PresenceReply] = [
      .description(PresenceBinding(serviceKey: key.publicKey, user: 1000, enrolledSet: digest)), .notice("Touch"),
      .approved, .signed(try key.signature(forDigest: digest)), .denied(.refused, "No"),
    ]
    return try [
      Self.entry("presence request", requests + PresenceFactor.allCases.map { .describe($0) }),
      Self.entry("presence reply", replies),
    ]
  }

  private static func entry<Message: PresenceMessage & Equatable>(_ name: String, _ samples: [Message]) throws
    -> FuzzEntry
  {
    FuzzEntry(name, seeds: try samples.map { try Frame.encode($0) }) { input in
      var rest = input
      guard let message = try Frame.take(Message.self, from: &rest) else {
        try demand("half a frame is left as it is") { rest == input }
        throw unfitInput
      }
      let frame = Array(input.dropLast(rest.count))
      try demand("a frame is not taken before its last byte") {
        var early = Array(frame.dropLast())
        return try Frame.take(Message.self, from: &early) == nil
      }
      try demand("a frame has one encoding, unless its text was cut") {
        var written = try Frame.encode(message)
        if written == frame { return true }
        return try frame.count > ApprovalRequest.maximumTextLength && written.count < frame.count
          && Frame.take(Message.self, from: &written) != nil
      }
    }
  }
}
