import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveSystem
import Glibc

/// One client. Only the loop's thread touches it.
final class Connection: SocketClient {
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

  init(_ socket: UnixSocket, caller: PresenceCaller, at now: Duration) {
    self.socket = socket
    self.caller = caller
    since = now
  }

  var user: UInt32 { caller.user }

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

  /// A prompt is never dropped to make room.
  func stake(at now: Duration) -> (worth: Int, quietSince: Duration)? {
    switch phase {
    case .idle: (0, since)
    case .approved(let permit): (now < permit.end ? 2 : 0, since)
    case .waiting: (1, since)
    case .prompting: nil
    }
  }

  private static let outOfTurn: EnclaveError = EnclaveError(
    .malformedInput, "A request came before the last one was answered.")
}

/// Who is at the other end of a connection, as the kernel tells it.
package struct PresenceCaller: Hashable, Sendable {
  package let user: UInt32
  package let process: Int32
  /// In clock ticks since boot. It tells this process from a later one with its number.
  package let startTime: UInt64
  /// The path of its executable, made printable. Where the kernel withholds that, the name that it gave itself.
  package let program: String

  package init(user: UInt32, process: Int32, startTime: UInt64, program: String) {
    self.user = user
    self.process = process
    self.startTime = startTime
    self.program = program.printable
  }
}

extension PresenceCaller {
  /// Among the fields of /proc/PID/stat that follow the name.
  private static let startTimeField: Int = 19

  init(_ peer: UnixSocket.Peer) throws {
    // The name stands in brackets, and may itself hold brackets and spaces.
    guard let status = try? [UInt8](Files.read("/proc/\(peer.process)/stat", limit: 4096)),
      let nameEnd = status.lastIndex(of: UInt8(ascii: ")")),
      let field = status[nameEnd...].dropFirst().split(separator: UInt8(ascii: " ")).dropFirst(Self.startTimeField)
        .first,
      let startTime = UInt64(String(decoding: field, as: UTF8.self))
    else { throw PresenceDenial(.unavailable, "The presence service cannot see the process that connected to it.") }
    self.init(user: peer.user, process: peer.process, startTime: startTime, program: peer.program ?? "")
  }

  var inLog: String { "user \(user), process \(process), program \(program.quoted(toBytes: Quotation.programLength))" }
}
