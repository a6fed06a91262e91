import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import EnclaveTPMStructures

/// Stands in for polkit, the fingerprint reader and the person in front of them.
struct ScriptedUser: Authenticator {
  struct State {
    /// Stands for the set of enrolled prints. Nil if there are none.
    var enrolment: Int?
    var defaultAnswer: ScriptedPresence.Answer = .approve
    var queue: [ScriptedPresence.Answer] = []
    var releases: [ScriptedPresence.Answer] = []
    var shown: [PresencePrompt] = []
    var withdrawals: Int = 0
  }

  let state: Monitor<State>

  init(enrolment: Int?) { state = Monitor(State(enrolment: enrolment)) }

  func enrolledSet(for factor: PresenceFactor, of caller: PresenceCaller) throws -> [UInt8] {
    guard factor != .presence else { return [] }
    guard let enrolment = state.withLock({ $0.enrolment }) else {
      throw PresenceDenial(.notEnrolled, "This user has no enrolled fingerprint.")
    }
    return factor == .biometryCurrentSet ? try HashAlgorithm.sha256.hash(Fields.bytes(of: enrolment)) : []
  }

  func authenticate(_ prompt: PresencePrompt, notify: @escaping @Sendable (String) -> Void) throws {
    var answer = state.withLock { state in
      state.shown.append(prompt)
      return state.queue.isEmpty ? state.defaultAnswer : state.queue.removeFirst()
    }
    while answer.holds {
      do {
        answer =
          try state.waitUnlessCancelled(until: nil) { $0.releases.isEmpty ? nil : $0.releases.removeFirst() } ?? answer
      } catch {
        state.withLock { $0.withdrawals += 1 }
        throw error
      }
    }
    if let denial = answer.denial { throw denial }
  }
}
