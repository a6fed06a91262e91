import EnclavePresence
import EnclavePrompt
import EnclaveSystem
import EnclaveTPMStructures

/// An approval by the user, which lives in its connection: for one command, or until its reuse time ends for one
/// key or for all.
final class Grant: Sendable {
  private struct State {
    /// Nil once the approval is used, has ended or was withdrawn.
    var connection: PresenceConnection?
    var hasSigned: Bool = false
  }

  let request: ApprovalRequest
  private let expiry: Duration
  private let state: Monitor<State>

  /// Prompts the user.
  init(_ request: ApprovalRequest, through connection: PresenceConnection, prompt: ApprovalPrompt) throws {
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

  func coversAsAnyKey(_ key: EnclaveKey) -> Bool {
    key.accessControl.rules.user.factor.map(request.coversAnyKey) ?? false
  }

  func covers(_ command: KeyCommand) -> Bool {
    isReusable || (command == request.command && state.withLock { $0.connection != nil && !$0.hasSigned })
  }

  /// The service's signature for one policy session, or nil if the approval has ended.
  func approve(_ command: KeyCommand, by key: EnclaveKey, nonce: [UInt8], reference: [UInt8]) throws -> (
    Approval, P256Signature
  )? {
    let (keyName, factor) = (key.blob.publicArea.name, key.accessControl.rules.user.factor ?? request.factor)
    let signing: PresenceRequest =
      request.isOfEveryKey ? .signForKey(nonce: nonce, command, keyName: keyName, factor) : .sign(nonce: nonce, command)
    let digest = try command.digest(keyName: keyName)
    let approval = try Approval(nonce: nonce, commandDigest: digest, reference: reference)
    return try state.withLock { state in
      guard let connection = exchange(&state.connection, with: nil) else { return nil }
      state.hasSigned = true
      do {
        let signature = try connection.signature(for: signing)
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

extension EnclaveKey {
  /// Throws unless the service would sign what this key's policy wants, so that nobody is prompted in vain.
  func requireBinding(from connection: PresenceConnection) throws {
    guard let pinned = file.guards.presence, let factor = accessControl.rules.user.factor else { return }
    let present: PresenceBinding
    do { present = try connection.describe(factor) } catch let denied as PresenceConnection.Denied {
      throw denied.denial == .notEnrolled && factor == .biometryCurrentSet ? printsChanged : denied.error
    }
    guard present.serviceKey == pinned.serviceKey else {
      throw EnclaveError(
        .policyNotMet, "The presence service has another key than the one that \(label) was made with.",
        hint: "Restore the service's key from a backup of /var/lib/enclave-presenced, or check ENCLAVE_PRESENCE_SOCKET."
      )
    }
    guard present.user == pinned.user else {
      throw EnclaveError(
        .policyNotMet, "Only the user with ID \(pinned.user) can approve \(label), and this is user \(present.user).",
        hint: "Run this as that user.")
    }
    guard present.enrolledSet == pinned.enrolledSet else { throw printsChanged }
  }

  var printsChanged: EnclaveError {
    EnclaveError(
      .policyNotMet, "The enrolled fingerprints have changed since \(label) was made, so no finger opens it.",
      cause: .fingerprintsChanged, facts: facts,
      hint: "It works only with the very same prints: delete a finger that was added, or else make a new key.")
  }
}

extension Enclave {
  /// What a new key pins of the presence service, or nil where user presence has to rest on the passcode alone.
  package func presenceToPin(_ user: KeyRules.User) throws -> PresenceBinding? {
    guard let factor = user.factor else { return nil }
    // A service that is installed and fails is an error: a passing fault must not shape a key for good.
    let connection: PresenceConnection?
    do {
      connection = try user == .presence ? .openIfInstalled(self) : .open(self)
    } catch let error as EnclaveError where user == .presence {
      throw error.leading(to: .presenceIsDown, hint: error.hint ?? "Start it.")
    }
    do { return try connection?.describe(factor) } catch let denied as PresenceConnection.Denied {
      guard user == .presence, denied.denial == .unavailable else { throw denied.error }
      return nil
    }
  }
}
