import EnclavePresence
import EnclaveTPMStructures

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
    let connection: PresenceConnection
    do { connection = try .open(self) } catch let error as EnclaveError
      where user == .presence && error.code == .unavailable
    {
      return nil
    }
    // A service that is there and fails is an error: a passing fault must not shape a key for good.
    do { return try connection.describe(factor) } catch let denied as PresenceConnection.Denied {
      guard user == .presence, denied.denial == .unavailable else { throw denied.error }
      return nil
    }
  }
}
