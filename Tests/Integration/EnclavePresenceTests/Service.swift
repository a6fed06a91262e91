import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import Glibc
import Testing

let payload = KeyCommand.sign(digest: [UInt8](repeating: 0xd1, count: 32))
let otherPayload = KeyCommand.sign(digest: [UInt8](repeating: 0xd2, count: 32))
let someNonce = [UInt8](repeating: 0x4e, count: 32)
let someName: [UInt8] = [0, 0x0b] + [UInt8](repeating: 0xab, count: 32)
/// Numbers that need no account.
let (alice, bob): (UInt32, UInt32) = (61_001, 61_002)

func approval(
  _ factor: PresenceFactor = .presence, key: [UInt8] = someName, label: String = "the key \"device\"",
  command: KeyCommand = payload, reason: String = "", reuse: UInt32 = 0
) -> ApprovalRequest {
  ApprovalRequest(factor: factor, keyName: key, keyLabel: label, command: command, reason: reason, reuseSeconds: reuse)
}

/// A server on a socket that every user can reach, with a clock that moves only when it is told to.
final class Service {
  let script: ScriptedPresence
  let path: String
  private let folder: Scratch
  private let time = Monitor(Duration.seconds(1000))

  init(_ adjust: (inout PresenceLimits) -> Void = { _ in }) throws {
    folder = try Scratch()
    try #require(chmod(folder.path, 0o711) == 0)
    path = folder.file("socket")
    var limits = PresenceLimits()
    adjust(&limits)
    script = try ScriptedPresence(socket: path, key: SoftwareP256Key(), limits: limits) { [time] in time.withLock { $0 }
    }
  }

  deinit { script.stop() }

  func connect() throws -> RawClient { try RawClient(path) }

  /// Returns once the server has dealt with all that this process had sent it.
  func settle() throws { _ = try connect().binding(.presence) }

  func advance(_ duration: Duration) throws {
    try settle()
    time.withLock { $0 += duration }
    try settle()
  }

  /// A client whose prompt stays open.
  func holdPrompt(_ request: ApprovalRequest = approval()) throws -> RawClient {
    let (client, earlier) = (try connect(), script.prompts.count)
    script.enqueue(.hold)
    try client.send(.approve(request))
    try #require(script.waitForPrompts(earlier + 1))
    return client
  }
}
