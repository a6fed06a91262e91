import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import EnclaveTPMStructures
import Glibc

/// The machine's own authentication. polkit does not say which factor passed, so a fingerprint goes through PAM.
struct SystemAuthenticator: Authenticator {
  func enrolledSet(for factor: PresenceFactor, of caller: PresenceCaller) throws -> [UInt8] {
    guard factor != .presence else {
      try Polkit.requireOffered(to: caller)
      return []
    }
    try PAMService.requireFingerprintAlone()
    let prints = try EnrolledPrints(of: caller.user)
    return factor == .biometryCurrentSet ? try prints.digest() : []
  }

  func authenticate(_ prompt: PresencePrompt, notify: @escaping @Sendable (String) -> Void) throws {
    guard prompt.factor != .presence else { return try Polkit.authenticate(prompt) }
    try FingerCheck.run(for: EnrolledPrints(of: prompt.caller.user).account, notify: notify)
  }
}

/// The system's own prompt, which takes whatever the machine's polkit takes: a password, a finger or a security key.
enum Polkit {
  private enum Status {
    static let authorized: Int32 = 0
    static let refused: Int32 = 1
    static let needsPrompt: Int32 = 2
    static let dismissed: Int32 = 3
  }

  private static let program: String = "/usr/bin/pkcheck"
  private static let action: String = "org.swift-tpm-enclave.approve"
  private static let actionFolders: [String] = ["/usr/share", "/usr/local/share", "/etc"].map {
    $0 + "/polkit-1/actions"
  }

  static func requireOffered(to caller: PresenceCaller) throws {
    guard caller.user != 0 else {
      throw PresenceDenial(.unavailable, "polkit approves root without a prompt, so root's keys use the passcode.")
    }
    guard try Files.exists(program) else {
      throw PresenceDenial(.unavailable, "polkit is not installed: there is no \(program).")
    }
    guard actionFolders.contains(where: { (try? Files.exists("\($0)/\(action).policy")) == true }) else {
      throw PresenceDenial(.unavailable, "The polkit action \(action) is not installed.")
    }
  }

  static func authenticate(_ prompt: PresencePrompt) throws {
    let caller = prompt.caller
    try requireOffered(to: caller)
    // The start time and user keep another process that gets this ID from being taken for the caller.
    let check = ChildProcess.endingWithThisThread([
      program, "--action-id", action, "--process", "\(caller.process),\(caller.startTime),\(caller.user)",
      "-d", "prompt", prompt.text,
    ])
    // A rule that lets administrators do anything, or a remembered password, would pass with nobody present.
    switch try Subprocess.run(check) {
    case Status.needsPrompt: break
    case Status.authorized:
      throw PresenceDenial(.unavailable, "A polkit rule approves \(action) without a prompt, which proves no presence.")
    case Status.refused: throw PresenceDenial(.unavailable, "A polkit rule denies \(action) to this user.")
    case let status: throw failure(status)
    }
    switch try Subprocess.run(check + ["--allow-user-interaction"]) {
    case Status.authorized: return
    case Status.refused: throw PresenceDenial(.refused, "The system's authentication failed.")
    case Status.needsPrompt: throw PresenceDenial(.noAgent, "There is no polkit agent to show the system's prompt.")
    case Status.dismissed: throw PresenceDenial(.cancelled, "The system's prompt was cancelled.")
    case let status: throw failure(status)
    }
  }

  private static func failure(_ status: Int32) -> PresenceDenial {
    PresenceDenial(.unavailable, "polkit could not be asked: pkcheck ended with status \(status). Is polkitd running?")
  }
}

/// A program that the service waits for, and kills if the client goes.
enum Subprocess {
  /// Nothing of ours is passed on: a variable could name another bus.
  private static let environment: [String: String] = ["PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"]
  private static let longestLine: Int = 1024

  /// Gives the exit status, after passing on each line of output as it comes.
  static func run(_ arguments: [String], onLine: (String) -> Void = { _ in }) throws -> Int32 {
    try Cancellation.check()
    let (reader, writer) = try FileDescriptor.pipe()
    defer { reader.close() }
    let child: ChildProcess
    do {
      defer { writer.close() }
      child = try ChildProcess(
        arguments, environment: environment, descriptors: [1: writer], directory: "/", newSession: true)
    }
    defer { child.end() }
    let kill: @Sendable () -> Void = { child.signalGroup(SIGKILL) }
    return try Cancellation.observing(onCancel: kill) {
      try Cancellation.check()
      var (chunk, line): ([UInt8], [UInt8]) = (Array(repeating: 0, count: longestLine), [])
      while case let count = try chunk.withUnsafeMutableBytes(reader.read), count > 0 {
        for byte in chunk.prefix(count) {
          if byte == UInt8(ascii: "\n") {
            onLine(String(decoding: exchange(&line, with: []), as: UTF8.self))
          } else if line.count < longestLine {
            line.append(byte)
          }
        }
      }
      let status = try child.wait()
      try Cancellation.check()
      return status
    }
  }
}
