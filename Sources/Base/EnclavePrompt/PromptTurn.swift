internal import CEnclavePrompt
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// The right to ask the user something, which one thread has at a time, and with it the holding back of signals until
/// the prompt has cleaned up. Outside `holdingSignals`, the program's own handling of signals is untouched.
struct PromptTurn {
  /// The signals that are usually sent to end a program.
  static let endingSignals: [Int32] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM]

  private static let isTaken: Monitor<Bool> = Monitor(false)

  private let bell: Int32

  static func take<Value>(_ body: (PromptTurn) throws -> Value) throws -> Value {
    let turn = try begin()
    defer { turn.end() }
    let ring: @Sendable () -> Void = { enclave_signals_ring() }
    return try Cancellation.observing(onCancel: ring) {
      try Cancellation.check()
      return try body(turn)
    }
  }

  /// For a prompt that learns only midway that it needs the terminal. A cancellation does not wake this turn's `wait`.
  static func begin() throws -> PromptTurn {
    _ = try isTaken.waitUnlessCancelled(until: nil) { isTaken -> Void? in
      defer { isTaken = true }
      return isTaken ? nil : ()
    }
    do {
      return PromptTurn(bell: try systemCall("prepare a prompt") { enclave_signals_bell() })
    } catch {
      isTaken.withLock { $0 = false }
      throw error
    }
  }

  func end() { Self.isTaken.withLock { $0 = false } }

  /// Runs `body`, and only then lets any of `signals` that arrived take its course. Ignored ones stay ignored.
  func holdingSignals<Value>(_ signals: [Int32], _ body: () throws -> Value) rethrows -> Value {
    hold(signals)
    defer { release(signals) }
    return try body()
  }

  func hold(_ signals: [Int32]) { signals.forEach(enclave_signals_catch) }

  /// Any that arrived take their course now, apart from those that the prompt has `answered` itself.
  func release(_ signals: [Int32], answered: [Int32] = []) {
    signals.forEach(enclave_signals_release)
    answered.forEach(enclave_signals_discard)
    signals.forEach(enclave_signals_deliver)
  }

  func hasCaught(_ signals: [Int32]) -> Bool {
    let caught = enclave_signals_caught()
    return signals.contains { caught & 1 << $0 != 0 }
  }

  /// Whether `file` can be read. False after a signal, or when the time is up; -1 is no limit. A cancelled task throws.
  func wait(toRead file: FileDescriptor?, milliseconds: Int32) throws -> Bool {
    guard enclave_signals_caught() == 0 else { return false }
    try Cancellation.check()
    var requests = [bell, file?.rawValue ?? -1].map { pollfd(fd: $0, events: Int16(POLLIN), revents: 0) }
    if poll(&requests, 2, milliseconds) < 0, errno != EINTR { throw EnclaveError.system(errno, "wait for an answer") }
    try Cancellation.check()
    return requests[0].revents == 0 && requests[1].revents != 0
  }
}
