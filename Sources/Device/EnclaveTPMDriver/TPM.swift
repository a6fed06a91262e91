// EnclaveTPMDriver: sends commands to a TPM through ESAPI, and owns its sessions and handles.

import EnclaveCrypto
import EnclaveSystem

/// A connection to a TPM, valid inside `connect` alone. Whatever is loaded through it is flushed when that ends.
///
/// ESAPI's own timeout does not work with a TPM that has stopped, so every command runs on a worker thread. When the
/// caller gives up, that thread keeps the turn, and cleans up if the TPM ever answers.
package final class TPM {
  /// The pauses between attempts at something that the TPM was too busy for.
  private struct Patience {
    let deadline: Deadline
    var pauses: ArraySlice<Duration> = [1, 4, 15, 60, 250, 700, 2000].map { .milliseconds($0) }[...]

    mutating func pause(orThrow error: EnclaveError) throws {
      guard let pause = pauses.popFirst(), pause < deadline.remaining else { throw error }
      Deadline(after: pause).sleep()
    }
  }

  package let address: TPMAddress

  private let timeout: Duration
  private let worker: WorkerThread
  private let esapi: ESAPI
  private weak var turn: TPMTurn?
  private var abandonment: (any Error)?

  /// `timeout` bounds the wait for the TPM, and each command.
  package static func connect<Value>(
    _ address: TPMAddress, timeout: Duration, _ body: (TPM) throws -> Value
  ) throws -> Value {
    let tpm = try TPM(address, timeout: timeout)
    defer { tpm.close() }
    try tpm.open()
    if tpm.turn?.followsInterruption == true {
      do {
        try tpm.call("clean up after an interrupted program") { try $0.flushLeftovers([.transient, .loadedSession]) }
      } catch let error as EnclaveError where error.response == .notStarted {
        // Nothing is loaded before a start-up, and the caller may be about to send one.
      }
    }
    return try body(tpm)
  }

  private init(_ address: TPMAddress, timeout: Duration) throws {
    self.address = address
    self.timeout = timeout
    worker = try WorkerThread()
    let turn = try TPMTurn(address, timeout: timeout)
    esapi = ESAPI(turn: turn)
    self.turn = turn
  }

  /// Whether another thread or process is waiting for this TPM.
  package var isWanted: Bool { turn?.isWanted ?? false }

  /// Runs one command, and sends it again only where the TPM says that it did not run.
  /// `isSlow` allows four times the timeout. `meanwhile` runs on the caller's thread while the TPM works.
  func call<Value: Sendable>(
    _ action: String, isSlow: Bool = false, meanwhile: (() -> Void)? = nil,
    _ command: @escaping @Sendable (ESAPI) throws -> Value
  ) throws -> Value {
    var patience = Patience(deadline: Deadline(after: timeout))
    var mayMakeRoom = !address.isManaged
    while true {
      do {
        return try run(action, isSlow: isSlow, meanwhile: meanwhile, command)
      } catch let error as EnclaveError {
        guard let response = error.response, response.asksForPatience || response.isOutOfSlots else { throw error }
        // On a device, saved sessions belong to the clients of the kernel's resource manager.
        if response.isOutOfSlots, mayMakeRoom, response != .noSessionHandles || !address.isDevice {
          mayMakeRoom = false
          let kinds: [HandleKind] = response == .noSessionHandles ? [.savedSession] : [.transient, .loadedSession]
          try run("make room") { try $0.flushLeftovers(kinds) }
        } else {
          try patience.pause(orThrow: error)
        }
      }
    }
  }

  private func open() throws {
    var patience = Patience(deadline: Deadline(after: timeout))
    while true {
      do {
        return try run("connect") { [address, log = CommandLog.current] in try $0.open(address, timedIn: log) }
      } catch let error as EnclaveError where error.tpmCode.map(address.mayBeBusy) == true {
        try patience.pause(orThrow: error)
      }
    }
  }

  private func run<Value: Sendable>(
    _ action: String, isSlow: Bool = false, meanwhile: (() -> Void)? = nil,
    _ job: @escaping @Sendable (ESAPI) throws -> Value
  ) throws
    -> Value
  {
    if let abandonment { throw abandonment }
    try Cancellation.check()
    let (esapi, address, timeout) = (esapi, address, isSlow ? min(timeout, .seconds(Int32.max)) * 4 : timeout)
    let outcome: Result<Value, any Error>?
    do {
      outcome = try worker.run(until: Deadline(after: timeout), meanwhile: meanwhile) { Result { try job(esapi) } }
    } catch {
      abandonment = error
      throw error
    }
    switch outcome {
    case .success(let value)?: return value
    case .failure(let failure as ESAPI.Failure)?:
      throw EnclaveError(returnCode: failure.returnCode, action: action, address: address)
    case .failure(let error)?: throw error
    case nil:
      let error = EnclaveError(
        .timedOut, "The TPM at \(address) did not answer within \(timeout) when asked to \(action).",
        hint: "Check that it is running, or allow a longer timeout.")
      abandonment = error
      throw error
    }
  }

  private func close() {
    _ = try? worker.run(until: Deadline(after: abandonment == nil ? timeout : .zero)) { [esapi] in esapi.close() }
    abandonment = EnclaveError(.internalError, "A TPM connection was used after its scope ended.")
  }
}
