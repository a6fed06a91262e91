import EnclaveCoding
import Glibc

@testable import EnclaveSSH
@testable import EnclaveSystem
@testable import TPMEnclave

/// The agent, with one key and no TPM: a sound request for a signature gets as far as finding that out.
struct SSHEntries {
  private let home: ScratchHome
  private let blob: [UInt8]
  private let broker: Broker
  private let reports = Monitor<[EnclaveError]>([])

  init() throws {
    home = try ScratchHome()
    let file = try Samples().keyFiles()[0]
    try home.write(Array(file.encoded), to: "keys/ssh.pem")
    blob = file.publicKey.openSSHBlob
    broker = try Broker(home.enclave, as: .sshAgent, credentials: .none) { [reports] record in
      if let error = record.error { reports.withLock { $0.append(error) } }
    }
  }

  func all() -> [FuzzEntry] {
    let login = SSHWire.string([1, 2]) + [50] + SSHWire.string("ann".utf8)
    let signing = [login, "SSHSIG".octets + SSHWire.string("git".utf8)].map(signatureRequest)
    let binding = ["session-bind@openssh.com".octets, blob, [1, 2], SSHWire.string([]) + SSHWire.string([])]
    return [
      FuzzEntry("agent request", seeds: signing + [[11], [27] + binding.flatMap(SSHWire.string) + [1]], check: answer),
      FuzzEntry("data to sign", seeds: [login]) { try answer(signatureRequest($0)) },
      FuzzEntry("agent stream", seeds: [([[11], [27]] + signing).flatMap(SSHWire.string)], check: converse),
    ]
  }

  private func signatureRequest(_ data: [UInt8]) -> [UInt8] {
    [[13], SSHWire.string(blob), SSHWire.string(data), SSHWire.integer(0)].flatMap { $0 }
  }

  private func answer(_ request: [UInt8]) throws {
    let caller = Caller(UnixSocket.Peer(process: getpid(), user: geteuid()), at: "fuzz")
    var responder = Responder(broker, access: .unconfined, caller: caller)
    let reply = responder.reply(to: request)
    try demand("the agent lists its key, or says that it failed") {
      request.first == 11
        ? reply.starts(with: [12] + SSHWire.integer(1) + SSHWire.string(blob))
        : reply == [5] || (request.first == 27 && reply == [6])
    }
    try throwWhatWasReported()
  }

  private func converse(_ input: [UInt8]) throws {
    // The replies to more than this could fill the socket, which nothing reads until the end.
    let sent = Array(input.prefix(512))
    var pair: [Int32] = [-1, -1]
    try demand("there is a pair of sockets") { socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue), 0, &pair) == 0 }
    let ours = FileDescriptor(rawValue: pair[0], name: "the client")
    let theirs = UnixSocket(adopting: FileDescriptor(rawValue: pair[1], name: "the agent"))
    defer { ours.close() }
    try ours.write(sent)
    shutdown(ours.rawValue, Int32(SHUT_WR))
    SSHService(broker, access: .unconfined, socket: "fuzz").serve(try ClientConnection(theirs))
    theirs.hangUp()
    try withExtendedLifetime(theirs) {
      try demand("each whole request gets one reply") {
        try Self.frames(in: Array(ours.readToEnd(limit: 1 << 20))) == Self.frames(in: sent)
      }
    }
    try throwWhatWasReported()
  }

  private static func frames(in stream: [UInt8]) -> Int {
    var (rest, count) = (stream[...], 0)
    while case let length = 4 + Int(Fields.number(rest.prefix(4))), length <= rest.count {
      (rest, count) = (rest.dropFirst(length), count + 1)
    }
    return count
  }

  private func throwWhatWasReported() throws {
    let errors = reports.withLock { exchange(&$0, with: []) }.filter { $0.code != .unavailable }
    if let error = errors.first(where: { $0.code == .internalError }) ?? errors.first { throw error }
  }
}
