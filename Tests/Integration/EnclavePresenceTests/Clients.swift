import EnclaveCrypto
import EnclavePresence
import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import FoundationEssentials
import Glibc
import Testing

protocol Client {
  func send(bytes: [UInt8]) throws
  /// Nil once the service has hung up.
  func reply() throws -> PresenceReply?
}

extension Client {
  func send(_ request: PresenceRequest) throws { try send(bytes: Frame.encode(request)) }

  /// The next reply that is not a notice.
  func answer() throws -> PresenceReply? {
    while true {
      let reply = try reply()
      guard case .notice? = reply else { return reply }
    }
  }

  func ask(_ request: PresenceRequest) throws -> PresenceReply? {
    try send(request)
    return try answer()
  }

  func binding(_ factor: PresenceFactor) throws -> PresenceBinding {
    let reply = try ask(.describe(factor))
    guard case .description(let binding)? = reply else { throw Unexpected(reply: reply) }
    return binding
  }

  func approve(_ request: ApprovalRequest) throws { try #require(try ask(.approve(request)) == .approved) }

  func signature(_ command: KeyCommand = payload, nonce: [UInt8] = someNonce) throws -> P256Signature {
    let reply = try ask(.sign(nonce: nonce, command))
    guard case .signed(let signature)? = reply else { throw Unexpected(reply: reply) }
    return signature
  }

  func denialToSign(_ command: KeyCommand = payload) throws -> PresenceReply.Denial? {
    try ask(.sign(nonce: someNonce, command))?.denial
  }
}

struct Unexpected: Error {
  let reply: PresenceReply?
}

extension PresenceReply {
  var denial: Denial? { if case .denied(let denial, _) = self { denial } else { nil } }
}

/// A bare socket in this process.
final class RawClient: Client {
  private let socket: UnixSocket
  private var received: [UInt8] = []

  init(_ path: String) throws {
    socket = try #require(try Deadline(after: .seconds(60)).poll { try UnixSocket.connect(to: path) })
  }

  func send(bytes: [UInt8]) throws { try socket.send(bytes) }

  func hangUp() { shutdown(socket.file.rawValue, Int32(SHUT_RDWR)) }

  func reply() throws -> PresenceReply? {
    while true {
      if let reply = try Frame.take(PresenceReply.self, from: &received) { return reply }
      try #require(socket.file.waitToRead(until: Deadline(after: .seconds(60))))
      guard let bytes = try socket.receive(atMost: Frame.maximumLength) else { return nil }
      received += bytes
    }
  }
}

/// One connection from another process, which may be another user's.
final class ChildClient: Client {
  let program: RunningProgram

  init(_ path: String, user: UInt32? = nil) throws {
    program = try runPython("client.py", [path], as: user)
  }

  func send(bytes: [UInt8]) throws { try program.send(Data((bytes.hex + "\n").utf8)) }

  func reply() throws -> PresenceReply? {
    try program.send(Data("\n".utf8))
    var bytes = try program.readLine().flatMap { [UInt8](hex: $0) } ?? []
    return try Frame.take(PresenceReply.self, from: &bytes)
  }
}

/// Another process that opens many connections, sends the same bytes on each, and then sits on them.
final class Crowd {
  private let program: RunningProgram

  init(_ path: String, count: Int, sending bytes: [UInt8] = [], user: UInt32? = nil) throws {
    program = try runPython("crowd.py", [path, "\(count)", bytes.hex], as: user)
    _ = try stillOpen()
  }

  func stillOpen() throws -> Int {
    try program.send(Data("\n".utf8))
    return try #require(try program.readLine().flatMap { Int($0) })
  }

  /// Waits for the count to fall that far. The service is in this process, so a connection that it has closed stays
  /// open in any child that another test is starting, until that child runs its program.
  static func stillOpen(in crowds: Crowd..., onceAtMost total: Int) throws -> [Int] {
    _ = try eventually { try crowds.map { try $0.stillOpen() }.reduce(0, +) <= total }
    return try crowds.map { try $0.stillOpen() }
  }

  func leave() throws { try program.finish().succeeded() }
}

private func runPython(_ name: String, _ arguments: [String], as user: UInt32?) throws -> RunningProgram {
  // Another user may have no way into the checkout, so the program goes as an argument.
  let source = String(decoding: try Files.read(partPath(name), limit: 1 << 20), as: UTF8.self)
  let prefix = user.map { ["setpriv", "--reuid=\($0)", "--regid=\($0)", "--clear-groups"] } ?? []
  return try RunningProgram(prefix + [python, "-I", "-c", source] + arguments, directory: "/")
}
