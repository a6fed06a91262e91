// EnclaveThrowaway: a swtpm that lasts for one test or one command, with a test CA for its endorsement keys.

import EnclaveCoding
import EnclaveCrypto
import EnclaveSimulator
import EnclaveSystem
import EnclaveTPMDriver
import Glibc

/// A new swtpm and an empty home. Both are gone after `stop()`, with the last reference, or when this process ends in
/// any way.
package final class ThrowawaySimulator: Sendable {
  private struct Parts {
    let folder: TemporaryFolder
    var process: TetheredProcess
  }

  private static let timeout: Duration = .seconds(60)

  package let tcti: String
  package let directory: String
  package let home: String
  /// Who certified the endorsement keys, if there are any.
  package let authority: EndorsementAuthority?

  private let logsBus: Bool
  /// Nil once stopped.
  private let parts: Monitor<Parts?>

  /// With `logsBus`, swtpm writes every command and response to `logPath`, secrets and all.
  package init(endorsementCertificate: Bool = false, logsBus: Bool = false) throws {
    let deadline = Deadline(after: Self.timeout)
    var folder = try TemporaryFolder()
    if Swtpm.tcti(in: folder.path) == nil { folder = try TemporaryFolder(in: "/tmp") }
    guard let tcti = Swtpm.tcti(in: folder.path) else {
      throw EnclaveError(.internalError, "The path \(folder.path.printable) does not fit a socket's address.")
    }
    (self.tcti, self.logsBus, directory, home) = (tcti, logsBus, folder.path, folder.path + "/home")
    try systemCall("make the folder \(folder.path)/home") { mkdir(folder.path + "/home", 0o700) }
    authority = endorsementCertificate ? try EndorsementAuthority(manufacturingTPMIn: folder, by: deadline) : nil
    parts = Monitor(Parts(folder: folder, process: try Self.launch(in: folder, logsBus: logsBus, by: deadline)))
    if let authority { try connect { try authority.certifyP256Key(of: $0, in: folder, by: deadline) } }
  }

  /// What points `enclave`, tpm2-tools and tpm2-openssl at this TPM.
  package var environment: [String: String] {
    [
      "ENCLAVE_TPM": tcti, "ENCLAVE_HOME": home, "ENCLAVE_RUNTIME_DIR": runtimeDirectory, "TPM2TOOLS_TCTI": tcti,
      "TPM2OPENSSL_TCTI": tcti,
      // An agent would come before the TPM, and lead to the user's real keys.
      "ENCLAVE_AGENT": "",
    ]
  }

  package var runtimeDirectory: String { directory + "/run" }

  package var logPath: String { Swtpm(directory: directory).logPath }

  /// The process ID of swtpm, which `cutPower()` changes.
  package var processIdentifier: pid_t? { parts.withLock { $0?.process.child.identifier } }

  /// Shuts down and starts again. PCRs start afresh.
  package func reboot() throws { try powerCycle(keepingState: false) }

  /// Suspends to memory and resumes. PCRs 0 to 15 keep their values.
  package func suspend() throws { try powerCycle(keepingState: true) }

  /// Kills swtpm with no TPM2_Shutdown, and starts it again on what it had stored.
  package func cutPower() throws {
    // A reset through the control socket would not do: from 0.8 on, swtpm sends the shutdown itself.
    try parts.withLock { parts in
      guard let old = parts else { throw Self.stopped }
      old.process.kill()
      parts?.process = try Self.launch(in: old.folder, logsBus: logsBus, by: Deadline(after: Self.timeout))
    }
  }

  /// Kills swtpm and leaves its folder, as a crash would.
  package func kill() { parts.withLock { $0?.process.kill() } }

  package func signal(_ number: Int32) { parts.withLock { $0?.process.child.signal(number) } }

  /// Ends swtpm and removes the folder. A second call does nothing.
  package func stop() {
    parts.withLock { parts in
      parts?.process.kill()
      parts = nil
    }
  }

  deinit { stop() }

  /// Runs `body` on a connection of its own.
  package func connect<Result>(_ body: (TPM) throws -> Result) throws -> Result {
    try checkNotStopped()
    return try TPM.connect(TPMAddress(tcti), timeout: Self.timeout, body)
  }

  package func checkNotStopped() throws {
    guard processIdentifier != nil else { throw Self.stopped }
  }

  private static let stopped: EnclaveError = EnclaveError(
    .unavailable, "This software TPM has been stopped.", hint: "Start a new one.")

  private func powerCycle(keepingState: Bool) throws {
    try connect { tpm in
      try tpm.shutdown(keepingState: keepingState)
      try Swtpm(directory: directory).control.send(.initialize, by: Deadline(after: Self.timeout))
      try tpm.startup(keepingState: keepingState)
    }
  }

  private static func launch(in folder: TemporaryFolder, logsBus: Bool, by deadline: Deadline) throws -> TetheredProcess
  {
    let swtpm = Swtpm(directory: folder.path)
    swtpm.removeSockets()
    let log = try swtpm.openLog(emptied: false)
    defer { log.close() }
    let process = try TetheredProcess(Swtpm.command(logsBus: logsBus), in: folder, log: log)
    try swtpm.waitUntilReady(by: deadline, hint: "It needs swtpm 0.7 or later, and room in \(folder.path.printable).") {
      process.child.isRunning
    }
    return process
  }
}

/// A program that is killed, with all that it started, when this object goes away or this process ends in any way.
package final class TetheredProcess: Sendable {
  // The shell leaves a watcher in the background and becomes the program. The watcher's read ends when our end of the
  // pipe closes. SIGKILL ends a stopped process too.
  private static let script: String = """
    { trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0; } &
    exec "$@" 3<&-
    """

  package let child: ChildProcess
  private let tether: FileDescriptor

  /// Runs `arguments` inside `folder`, which is not removed for as long as the program could still write there.
  package init(_ arguments: [String], in folder: TemporaryFolder, log: FileDescriptor) throws {
    let (reader, writer) = try FileDescriptor.pipe()
    defer { reader.close() }
    do {
      child = try ChildProcess(
        ["/bin/sh", "-c", Self.script, "enclave-tether"] + arguments,
        environment: Swtpm.environment.merging(["TMPDIR": folder.path]) { $1 },
        descriptors: [2: log, 3: reader, 4: folder.lease], directory: folder.path, newSession: true)
    } catch {
      writer.close()
      throw error
    }
    tether = writer
  }

  deinit {
    kill()
    tether.close()
  }

  package func kill() {
    child.signalGroup(SIGKILL)
    _ = try? child.wait()
  }
}
