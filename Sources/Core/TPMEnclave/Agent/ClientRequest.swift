import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc

/// A program at one of an agent's sockets.
package struct Caller: Sendable {
  package let socket: String
  package let process: pid_t
  package let user: uid_t
  package let program: String?
  /// Tells its connection from every other.
  let connection: UInt64 = .random(in: 0 ... .max)

  package init(_ peer: UnixSocket.Peer, at socket: String) {
    self.socket = socket
    process = peer.process
    user = peer.user
    program = peer.program
  }

  var inWords: String {
    let name = program?.quoted(toBytes: 96) ?? "an unknown program"
    return "\(name) (pid \(process)\(user == geteuid() ? "" : ", user \(Account.name(of: user) ?? "\(user)")"))"
  }
}

/// What a caller wants, as far as that is known yet. Prompts and the log are worded from it.
package struct ClientRequest: Sendable {
  package enum Operation: String, Sendable {
    case connect, sign, agree, authenticate, unknown
    case createKey = "create-key"
    case listKeys = "list-keys"
    case listSecrets = "list-secrets"
    case getSecret = "get-secret"
    case setSecret = "set-secret"
    case deleteSecret = "delete-secret"
  }

  package static let longestReason: Int = 200

  package let caller: Caller
  package var operation: Operation
  package var keyName: String?
  package var thumbprint: String?
  package var digest: [UInt8]?
  /// Further members for the log.
  package var details: [(name: String, value: JSON)] = []

  /// What it is for, in the agent's own words, where the operation does not say enough.
  package var purpose: String?
  /// The same in the client's words, which nothing vouches for.
  package var reason: String?
  package var mayPrompt: Bool = true
  /// How long the client wants one answer to serve its connection.
  package var batchTime: Duration = .zero
  /// Whether the user has authenticated for this connection as a whole, or is being asked to.
  package var isForWholeConnection: Bool = false
  /// Whether it came from another machine, and so neither gets nor leaves an answer to reuse.
  package var isForwarded: Bool = false
  /// Called once before a person is asked.
  package var willPrompt: @Sendable () -> Void = {}

  package init(_ operation: Operation, from caller: Caller) {
    self.operation = operation
    self.caller = caller
  }

  package mutating func concern(_ key: EnclaveKey) {
    keyName = key.name
    thumbprint = key.publicKey.thumbprint
  }

  /// All that the client chose stands in quotes, and its own reason comes last.
  var inWords: String {
    let asked = purpose.map { "\($0), for \(caller.inWords)" } ?? "A request from \(caller.inWords)"
    return asked + (reason.map { ", which says \($0.quoted(toBytes: Self.longestReason))" } ?? "")
  }
}

/// One line of an agent's log.
package struct UseRecord: Sendable {
  /// Nil for a fault that is no client's.
  package let request: ClientRequest?
  /// Nil for a success.
  package let error: EnclaveError?

  /// The error, unless it is only that the client did not stay for the answer.
  package var failure: EnclaveError? { error?.cause == .clientLeft ? nil : error }

  /// `hint` stands for the error's own.
  package func json(hint: String?) -> JSON {
    let caller = request?.caller
    let asked: [(name: String, value: JSON)] = [
      ("time", .string(Date.now.ISO8601Format(.init(includingFractionalSeconds: true)))),
      ("key", JSON(request?.keyName?.cut(toBytes: 140))), ("thumbprint", JSON(request?.thumbprint)),
      ("operation", JSON(request?.operation.rawValue)), ("digest", JSON(request?.digest?.hex)),
      ("program", JSON(caller?.program)), ("pid", caller.map { .integer(Int($0.process)) } ?? .null),
      ("uid", caller.map { .integer(Int($0.user)) } ?? .null), ("socket", JSON(caller?.socket)),
      ("outcome", .string(error?.code.description ?? "ok")),
    ]
    let failure: [(name: String, value: JSON)] =
      error.map { [("cause", JSON($0.cause?.description)), ("message", .string($0.message)), ("hint", JSON(hint))] }
      ?? []
    return .object(asked + (request?.details ?? []) + failure)
  }
}
