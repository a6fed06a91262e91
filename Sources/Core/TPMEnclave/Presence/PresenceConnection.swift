import EnclaveCoding
import EnclavePresence
import EnclavePrompt
import EnclaveSystem
import EnclaveTPMStructures

/// A connection to the presence service. Closing it withdraws a prompt, and ends an approval.
final class PresenceConnection {
  /// The service said no.
  struct Denied: Error {
    let denial: PresenceReply.Denial
    let explanation: String
  }

  private let socket: UnixSocket
  private let timeout: Duration
  private var received: [UInt8] = []

  /// Returns nil if there is no socket.
  private init?(to enclave: Enclave) throws {
    let path = enclave.presenceSocket ?? Frame.defaultSocket
    timeout = enclave.timeout
    guard mayExist(path) else { return nil }
    do {
      guard let socket = try Deadline(after: timeout).poll({ try UnixSocket.connect(to: path) }) else {
        throw Self.silent
      }
      self.socket = socket
    } catch let error as EnclaveError where error.code != .timedOut {
      // The first look may have failed.
      guard mayExist(path) else { return nil }
      throw EnclaveError(.unavailable, "The presence service is not running. \(error.message)", hint: Self.startHint)
    }
    // Its key is pinned for good, so an impostor at the usual place must never be believed.
    guard try enclave.presenceSocket != nil || socket.peer().user == 0 else {
      throw EnclaveError(
        .unavailable, "The program at \(path.printable) does not run as root, so it is not the presence service.",
        hint: "Remove that socket. \(Self.startHint)")
    }
  }

  static func open(_ enclave: Enclave) throws -> PresenceConnection {
    guard let connection = try PresenceConnection(to: enclave) else { throw noSocket(enclave) }
    return connection
  }

  /// Nil unless the service is meant to be running. Its socket goes with each boot, so at the usual place its polkit
  /// action counts too, on a machine where systemd could start it.
  static func openIfInstalled(_ enclave: Enclave) throws -> PresenceConnection? {
    if let connection = try PresenceConnection(to: enclave) { return connection }
    let signs = ["/usr/share/polkit-1/actions/org.swift-tpm-enclave.approve.policy", "/run/systemd/system"]
    guard enclave.presenceSocket == nil, signs.allSatisfy(mayExist) else { return nil }
    throw noSocket(enclave)
  }

  fileprivate static func noSocket(_ enclave: Enclave) -> EnclaveError {
    let path = (enclave.presenceSocket ?? Frame.defaultSocket).printable
    return EnclaveError(
      .unavailable, "The presence service is not running: there is no socket \(path).", hint: startHint)
  }

  func describe(_ factor: PresenceFactor) throws -> PresenceBinding {
    guard case .description(let binding) = try exchange(.describe(factor)) else { throw Self.confused }
    return binding
  }

  /// Waits for as long as the user takes.
  func approve(_ request: ApprovalRequest, on screen: ApprovalPrompt.Screen) throws {
    try send(.approve(request))
    while true {
      switch try receive(waiting: screen.wait) {
      case .notice(let text): screen.show(text)
      case .approved: return
      default: throw Self.confused
      }
    }
  }

  func signature(for request: PresenceRequest) throws -> P256Signature {
    guard case .signed(let signature) = try exchange(request) else { throw Self.confused }
    return signature
  }

  private func exchange(_ request: PresenceRequest) throws -> PresenceReply {
    try send(request)
    let deadline = Deadline(after: timeout)
    return try receive { file in
      while !file.waitToRead(until: min(deadline, Deadline(after: .milliseconds(50)))) {
        try Cancellation.check()
        if deadline.hasPassed { throw Self.silent }
      }
    }
  }

  private func send(_ request: PresenceRequest) throws {
    let frame = try Frame.encode(request)
    do { try socket.send(frame) } catch {
      // A service that hangs up may have said why.
      _ = try receive { _ in throw Self.hungUp }
      throw Self.hungUp
    }
  }

  private func receive(waiting wait: (FileDescriptor) throws -> Void) throws -> PresenceReply {
    while true {
      let reply: PresenceReply?
      do { reply = try Frame.take(PresenceReply.self, from: &received) } catch { throw Self.confused }
      if case .denied(let denial, let text)? = reply { throw Denied(denial: denial, explanation: text.printable) }
      if let reply { return reply }
      guard let bytes = try? socket.receive(atMost: Frame.maximumLength) else { throw Self.hungUp }
      if bytes.isEmpty { try wait(socket.file) }
      received += bytes
    }
  }

  private static let startHint: String =
    "Install enclave-presenced, and start it with `sudo systemctl enable --now enclave-presenced.socket`."
  private static let silent: EnclaveError = EnclaveError(
    .timedOut, "The presence service did not answer in time.", hint: "See `systemctl status enclave-presenced`.")
  private static let hungUp: EnclaveError = EnclaveError(
    .unavailable, "The presence service hung up.", hint: "Try again, and see `journalctl -u enclave-presenced`.")
  private static let confused: EnclaveError = EnclaveError(
    .unavailable, "The presence service gave an answer that this release does not understand.",
    hint: "After an upgrade, restart it with `sudo systemctl restart enclave-presenced`.")
}

extension PresenceConnection.Denied {
  var error: EnclaveError {
    switch denial {
    case .refused: EnclaveError(.authenticationFailed, explanation, hint: "It does not count toward the TPM's lockout.")
    case .cancelled: EnclaveError(.authenticationCancelled, explanation)
    case .noAgent:
      EnclaveError(
        .authenticationRequired, explanation, cause: .needsPresence,
        hint: "Run this on a terminal, or in a desktop session.")
    case .notEnrolled:
      EnclaveError(.policyNotMet, explanation, cause: .noFingerprints, hint: "Enrol a finger with `fprintd-enroll`.")
    case .unavailable, .notApproved, .malformed:
      EnclaveError(.unavailable, explanation, cause: .presenceFault, hint: "Check the presence service.")
    }
  }
}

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

private func mayExist(_ path: String) -> Bool { (try? Files.exists(path)) != false }

extension Enclave {
  package func presenceStatus() throws -> PresenceStatus {
    let socket = presenceSocket ?? Frame.defaultSocket
    do {
      guard let connection = try PresenceConnection.openIfInstalled(self) else {
        let absence = PresenceConnection.noSocket(self)
        return PresenceStatus(
          socket: socket, isInstalled: false, problem: nil, systemPromptProblem: absence, biometryProblem: absence)
      }
      func problem(with factor: PresenceFactor) throws -> EnclaveError? {
        do { _ = try connection.describe(factor) } catch let denied as PresenceConnection.Denied { return denied.error }
        return nil
      }
      return try PresenceStatus(
        socket: socket, isInstalled: true, problem: nil, systemPromptProblem: problem(with: .presence),
        biometryProblem: problem(with: .biometry))
    } catch let error as EnclaveError {
      return PresenceStatus(
        socket: socket, isInstalled: true, problem: error, systemPromptProblem: error, biometryProblem: error)
    }
  }
}
