internal import CEnclaveESAPI
import EnclaveSystem

/// The commands that were sent, and how long each answer took. It holds none of their contents.
package final class CommandLog: Sendable {
  package struct Entry: Sendable {
    /// As in the specification, without `TPM2_`.
    package let name: String
    package let responseCode: UInt32
    /// From sending to the answer, which includes a resource manager's swapping.
    package let time: Duration

    package var wasCountedAsWrongGuess: Bool { ResponseCode(returnCode: responseCode) == .authorizationFailed }
  }

  /// Connections that are opened while this is set write to it.
  @TaskLocal package static var current: CommandLog?

  private static let names: [UInt32: String] = [
    0x120: "EvictControl", 0x122: "NV_UndefineSpace", 0x12A: "NV_DefineSpace", 0x131: "CreatePrimary",
    0x137: "NV_Write", 0x13B: "NV_ChangeAuth", 0x147: "ActivateCredential", 0x148: "Certify", 0x149: "PolicyNV",
    0x14E: "NV_Read", 0x151: "PolicySecret", 0x153: "Create", 0x154: "ECDH_ZGen", 0x157: "Load", 0x15D: "Sign",
    0x160: "PolicySigned", 0x165: "FlushContext", 0x167: "LoadExternal", 0x169: "NV_ReadPublic",
    0x16B: "PolicyAuthValue", 0x16C: "PolicyCommandCode", 0x171: "PolicyOR", 0x173: "ReadPublic",
    0x176: "StartAuthSession", 0x17A: "GetCapability", 0x17B: "GetRandom", 0x17E: "PCR_Read", 0x17F: "PolicyPCR",
    0x18F: "PolicyNvWritten",
  ]

  private let recorded: Monitor<[Entry]> = Monitor([])

  package init() {}

  package var entries: [Entry] { recorded.withLock { $0 } }

  fileprivate func add(command: UInt32, response: UInt32, time: Duration) {
    let name = Self.names[command] ?? "0x" + String(command, radix: 16)
    recorded.withLock { $0.append(Entry(name: name, responseCode: response, time: time)) }
  }
}

/// Stands between ESAPI and a TCTI, and fills a log.
final class Stopwatch {
  let tcti: OpaquePointer?
  private let storage: UnsafeMutablePointer<EnclaveTimedTCTI> = .allocate(capacity: 1)
  private let log: CommandLog

  init(around inner: OpaquePointer, log: CommandLog) {
    self.log = log
    let observer: EnclaveCommandObserver = { context, command, response, nanoseconds in
      let log = context.map { Unmanaged<CommandLog>.fromOpaque($0).takeUnretainedValue() }
      log?.add(command: command, response: response, time: .nanoseconds(nanoseconds))
    }
    tcti = enclave_timed_tcti(storage, inner, observer, Unmanaged.passUnretained(log).toOpaque())
  }

  deinit { storage.deallocate() }
}
