import EnclaveAgentProtocol
import EnclaveCrypto
import EnclaveKeychain
import Glibc

@testable import EnclaveAgent
@testable import EnclaveSystem
@testable import TPMEnclave

/// The agent's own protocol, with one key and no TPM: a sound request for that key gets as far as finding that out.
struct AgentEntries {
  private let home: ScratchHome
  private let file: KeyFile
  private let service: AgentService

  init() throws {
    home = try ScratchHome()
    file = try Samples().keyFiles()[0]
    try home.write(Array(file.encoded), to: "keys/k.pem")
    let broker = try Broker(home.enclave, as: .sshAgent, credentials: .none) { _ in }
    service = try AgentService(broker, access: SocketAccess(keys: ["k"], groups: ["g"]), socket: "fuzz")
  }

  func all() throws -> [FuzzEntry] {
    let point = file.publicKey.point
    let name: [AgentMessage.Field: [UInt8]] = [.service: [115], .account: [97], .group: [103]]
    let attributes: [String: AttributeValue] = ["svce": .text("s"), "gena": .bytes([1]), "sync": .integer(0)]
    var (query, change) = (ItemQuery(.genericPassword, attributes: attributes), ItemChange())
    (query.references, query.limit, change.attributes, change.accessibility) = ([[0, 1]], 1, attributes, .always)
    let details = try ItemDetails(.genericPassword, attributes: attributes).encoded()
    let requests: [(AgentMessage.Kind, [AgentMessage.Field: [UInt8]])] = [
      (.keys, [:]), (.certificates, [.keyName: [107]]), (.listSecrets, name), (.deleteSecret, name),
      (.sign, [.keyName: [107], .point: point, .digest: Array(point.suffix(32)), .reuseSeconds: [0, 0, 0, 0]]),
      (.agree, [.keyFile: Array(file.encoded), .peer: point, .reason: [114]]),
      (.setSecret, name.merging([.value: [1], .writeKind: [2], .rules: [0, 0, 0, 1, 7]]) { $1 }),
      (.findItems, [.query: try query.encoded()]), (.deleteItems, [.query: try query.encoded()]),
      (.updateItems, [.query: try query.encoded(), .change: try change.encoded()]),
      (.addItem, [.details: details, .rules: [0, 0, 0, 0], .label: [], .value: [1]]),
      (.authenticate, [.byFingerAlone: [0]]), (.describeOwner, [:]),
      (.hash, [.hashSlot: [0], .hashAlgorithm: [2], .piece: [1], .isLastPiece: []]),
    ]
    var failure = AgentMessage(.failure)
    failure.put(EnclaveError(.lockedOut, "No.", cause: .locked, facts: .init(triesLeft: 0, pcrs: [7]), hint: "Wait."))
    let seeds = requests.map { kind, fields in
      var message = AgentMessage(kind)
      for (field, value) in fields { message.put(field, value) }
      return Self.body(of: message)
    }
    return [
      FuzzEntry("request", seeds: seeds, check: answer),
      FuzzEntry("reply", seeds: [Self.body(of: failure)]) { input in
        var message = try AgentMessage(decoding: SecretBytes(input))
        try demand("a frame has one encoding") { Self.body(of: message) == input }
        _ = try message.error()
      },
    ]
  }

  private func answer(_ request: [UInt8]) throws {
    let caller = Caller(UnixSocket.Peer(process: getpid(), user: geteuid()), at: "fuzz")
    let replies = Session(service, caller, willPrompt: {}).replies(to: SecretBytes(request))
    var last = try replies.last.required()
    try demand("the replies end in done or failure") { [.done, .failure].contains(last.kind) }
    if let error = try last.error(), ![.unavailable, .policyNotMet, .notFound].contains(error.code) { throw error }
  }

  private static func body(of message: AgentMessage) -> [UInt8] {
    message.frame.withUnsafeBytes { Array($0.dropFirst(4)) }
  }
}
