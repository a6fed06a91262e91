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
    program = try runPython(
      as: user, [path],
      """
      import socket, sys
      service = socket.socket(socket.AF_UNIX)
      service.connect(sys.argv[1])
      for line in sys.stdin:
          if line.strip():
              service.sendall(bytes.fromhex(line))
              continue
          head = service.recv(4, socket.MSG_WAITALL)
          length = int.from_bytes(head[2:], "big")
          print((head + (service.recv(length, socket.MSG_WAITALL) if length else b"")).hex(), flush=True)
      """)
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
    program = try runPython(
      as: user, [path, "\(count)", bytes.hex],
      """
      import contextlib, resource, select, socket, sys
      resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
      crowd, hung_up = [], select.poll()
      for _ in range(int(sys.argv[2])):
          crowd.append(socket.socket(socket.AF_UNIX))
          crowd[-1].connect(sys.argv[1])
          with contextlib.suppress(ConnectionError):
              crowd[-1].send(bytes.fromhex(sys.argv[3]))
          hung_up.register(crowd[-1], select.POLLHUP)
      for _ in sys.stdin:
          print(len(crowd) - len(hung_up.poll(0)), flush=True)
      """)
    _ = try stillOpen()
  }

  func stillOpen() throws -> Int {
    try program.send(Data("\n".utf8))
    return try #require(try program.readLine().flatMap { Int($0) })
  }

  func leave() throws { try program.finish().succeeded() }
}

private func runPython(as user: UInt32?, _ arguments: [String], _ source: String) throws -> RunningProgram {
  let prefix = user.map { ["setpriv", "--reuid=\($0)", "--regid=\($0)", "--clear-groups"] } ?? []
  return try RunningProgram(prefix + [python, "-I", "-c", source] + arguments, directory: "/")
}
