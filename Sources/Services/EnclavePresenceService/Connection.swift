import EnclaveCrypto
import EnclavePresence
import EnclaveSystem

/// One client. Only the loop's thread touches it.
final class Connection {
  enum Phase {
    case idle
    /// For its user's turn.
    case waiting(ApprovalRequest)
    case prompting(ApprovalRequest)
    case approved(Permit)
  }

  let socket: UnixSocket
  let caller: PresenceCaller
  private(set) var phase: Phase = .idle
  /// When the phase was last set.
  private(set) var since: Duration
  private var received: [UInt8] = []
  /// When the first byte of an unfinished request came.
  private var messageStart: Duration?

  init(_ socket: UnixSocket, at now: Duration) throws {
    self.socket = socket
    caller = try PresenceCaller(socket.peer())
    since = now
  }

  func enter(_ phase: Phase, at now: Duration) { (self.phase, since) = (phase, now) }

  /// The request that still awaits its user's answer.
  var pending: ApprovalRequest? {
    switch phase {
    case .waiting(let request), .prompting(let request): request
    case .idle, .approved: nil
    }
  }

  /// The request that `bytes` completes, if any. Clients send one at a time, which bounds the work of each round.
  func request(adding bytes: [UInt8], at now: Duration) throws -> PresenceRequest? {
    guard pending == nil else { throw Self.outOfTurn }
    received += bytes
    guard let request = try Frame.take(PresenceRequest.self, from: &received) else {
      messageStart = messageStart ?? now
      return nil
    }
    guard received.isEmpty else { throw Self.outOfTurn }
    (messageStart, since) = (nil, now)
    return request
  }

  func deadline(under limits: PresenceLimits) -> Duration? {
    if let messageStart { return messageStart + limits.messageTime }
    switch phase {
    case .idle: return since + limits.idleTime
    case .waiting: return nil
    case .prompting: return since + limits.promptTime
    case .approved(let permit): return max(permit.end, since + limits.idleTime)
    }
  }

  /// How much its client would lose if it were dropped to make room. Nil for a prompt, which never is.
  func worth(at now: Duration) -> Int? {
    switch phase {
    case .idle: 0
    case .approved(let permit): now < permit.end ? 2 : 0
    case .waiting: 1
    case .prompting: nil
    }
  }

  private static let outOfTurn: EnclaveError = EnclaveError(
    .malformedInput, "A request came before the last one was answered.")
}

extension [Connection] {
  /// Which connection has to go so that the last one, which is new, fits the limits.
  ///
  /// A user over their share pays for it alone. When the service is full, whoever holds the most does. Of theirs, the
  /// one that is worth least goes, and of those the one that has been quiet longest.
  func surplus(under limits: PresenceLimits, at now: Duration) -> Connection? {
    guard let newest = last else { return nil }
    let held = reduce(into: [UInt32: Int]()) { $0[$1.caller.user, default: 0] += 1 }
    let isOverShare = held[newest.caller.user, default: 0] > limits.connectionsPerUser
    guard isOverShare || count > limits.connections else { return nil }
    let candidates = dropLast().compactMap { connection -> (Connection, rank: (Int, Int, Duration))? in
      let user = connection.caller.user
      guard let worth = connection.worth(at: now), !isOverShare || user == newest.caller.user else { return nil }
      return (connection, (-held[user, default: 0], worth, connection.since))
    }
    return candidates.min { $0.rank < $1.rank }?.0 ?? newest
  }
}
