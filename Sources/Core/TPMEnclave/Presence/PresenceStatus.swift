import EnclavePresence
import EnclaveSystem
import EnclaveTPMStructures

/// What the presence service can do for this user. Asking prompts nobody.
package struct PresenceStatus: Sendable {
  package let socket: String
  package let isInstalled: Bool
  /// Why an installed service cannot be reached.
  package let problem: EnclaveError?
  /// Why the system's prompt cannot be used; nil if it can.
  package let systemPromptProblem: EnclaveError?
  /// Why a fingerprint cannot be used; nil if it can.
  package let biometryProblem: EnclaveError?

  package var isRunning: Bool { isInstalled && problem == nil }
}

extension Enclave {
  package func presenceStatus() throws -> PresenceStatus {
    let socket = presenceSocket ?? Frame.defaultSocket
    do {
      let connection = try PresenceConnection.open(self)
      func problem(with factor: PresenceFactor) throws -> EnclaveError? {
        do { _ = try connection.describe(factor) } catch let denied as PresenceConnection.Denied { return denied.error }
        return nil
      }
      return try PresenceStatus(
        socket: socket, isInstalled: true, problem: nil, systemPromptProblem: problem(with: .presence),
        biometryProblem: problem(with: .biometry))
    } catch let error as EnclaveError {
      let isInstalled = (try? Files.exists(socket)) != false
      return PresenceStatus(
        socket: socket, isInstalled: isInstalled, problem: isInstalled ? error : nil, systemPromptProblem: error,
        biometryProblem: error)
    }
  }
}
