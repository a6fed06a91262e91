import EnclavePresence
import EnclavePrompt
import EnclaveSystem
import EnclaveTPMStructures

/// An approval by the user, which lives in its connection: for one command, or for one key until its reuse time ends.
final class Grant: Sendable {
  private struct State {
    /// Nil once the approval is used, has ended or was withdrawn.
    var connection: PresenceConnection?
    var hasSigned: Bool = false
  }

  private let request: ApprovalRequest
  private let expiry: Duration
  private let state: Monitor<State>

  /// Prompts the user.
  init(_ request: ApprovalRequest, for key: EnclaveKey, prompt: ApprovalPrompt) throws {
    let connection = try PresenceConnection.open(key.enclave)
    try key.requireBinding(from: connection)
    try prompt.converse { screen in
      do {
        do {
          try connection.approve(request, on: screen)
        } catch let denied as PresenceConnection.Denied where denied.denial == .noAgent {
          guard try screen.startAgent() else { throw denied }
          try connection.approve(request, on: screen)
        }
      } catch let denied as PresenceConnection.Denied {
        throw denied.error
      }
    }
    self.request = request
    expiry = BootClock.now + .seconds(request.reuseSeconds)
    state = Monitor(State(connection: connection))
  }

  var isReusable: Bool { BootClock.now < expiry && state.withLock { $0.connection != nil } }

  func covers(_ command: KeyCommand) -> Bool {
    isReusable || (command == request.command && state.withLock { $0.connection != nil && !$0.hasSigned })
  }

  /// The service's signature for one policy session, or nil if the approval has ended.
  func approve(_ command: KeyCommand, nonce: [UInt8], reference: [UInt8]) throws -> (Approval, P256Signature)? {
    let digest = try command.digest(keyName: request.keyName)
    let approval = try Approval(nonce: nonce, commandDigest: digest, reference: reference)
    return try state.withLock { state in
      guard let connection = exchange(&state.connection, with: nil) else { return nil }
      state.hasSigned = true
      do {
        let signature = try connection.sign(nonce: nonce, command)
        if request.reuseSeconds > 0 { state.connection = connection }
        return (approval, signature)
      } catch let error where !(error is CancellationError) {
        // The approval has lapsed, or the service was restarted. Asking again finds out which.
        return nil
      }
    }
  }

  func withdraw() { state.withLock { $0.connection = nil } }
}

/// Thrown while the TPM is held, so that it is let go before the user is asked to approve this command.
struct ApprovalNeeded: Error {
  let command: KeyCommand
}
