// EnclaveSimulator: runs the swtpm that stands in for a TPM in a home that has chosen one.

import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMDriver
import Glibc

/// The swtpm that is kept in a home. It starts on demand and outlives its caller, and its state is people's keys.
///
/// Everything that callers must agree on lies in the one folder, so their environments need not match. There is no
/// file of process IDs to go stale: the kernel says who listens on the socket and who has locked the state.
package struct HomeSimulator: Sendable {
  /// How long a swtpm that holds the state may go without a socket before it counts as having lost it.
  private static let startingTime: Duration = .seconds(1)

  package let directory: String

  package init(directory: String) { self.directory = directory }

  private var swtpm: Swtpm { Swtpm(directory: directory) }

  /// Present once there has been a state, so that a lost one is not taken for a first run.
  private var marker: String { swtpm.file("manufactured") }

  /// swtpm inherits a lock on this file, which shows it even before it has made its sockets or locked its state.
  private var lifePath: String { swtpm.file("running.lock") }

  /// Starts the simulator unless it runs, and gives its TCTI.
  package func start(timeout: Duration) throws -> String {
    if !isReady {
      let deadline = Deadline(after: timeout)
      try Files.createDirectory(directory)
      try whileLocked(by: deadline) {
        // A caller that was killed may have left a swtpm on its way up.
        _ = min(deadline, Deadline(after: Self.startingTime)).poll { hasSockets || !isAlive ? true : nil }
        if !hasSockets {
          try terminate(by: deadline)
          try launch(by: deadline)
        }
        if access(marker, F_OK) != 0 {
          try swtpm.control.send(.getCapability, by: deadline)
          try synchronizeState()
          try Files.write([UInt8](), to: marker, mode: 0o600, replacing: true)
        }
      }
    }
    return try endpoint().tcti
  }

  /// Shuts the TPM down in good order and ends its process. False if it was not running.
  package func stop(timeout: Duration = .seconds(30)) throws -> Bool {
    guard try Files.exists(directory) else { return false }
    let deadline = Deadline(after: timeout)
    return try whileLocked(by: deadline) {
      guard isAlive else { return false }
      signal(SIGCONT)
      var link: String?
      if hasSockets {
        do {
          let endpoint = try endpoint()
          link = endpoint.link
          try TPM.connect(TPMAddress(endpoint.tcti), timeout: deadline.remaining) { [swtpm] tpm in
            // A TPM that loses power unannounced counts that as a wrong guess.
            try tpm.shutdown(keepingState: false)
            try swtpm.control.send(.shutDown, by: deadline)
          }
        } catch let error as EnclaveError where error.code != .timedOut && stateHolder != nil {
          // A TPM in failure mode takes no commands, and must be stoppable all the same.
        }
      }
      try terminate(by: deadline)
      try synchronizeState()
      if let link { unlink(link) }
      return true
    }
  }

  private var hasSockets: Bool { access(swtpm.file(Swtpm.socketName), F_OK) == 0 && swtpm.control.isListening }

  private var isReady: Bool { access(marker, F_OK) == 0 && hasSockets }

  private func whileLocked<Result>(by deadline: Deadline, _ body: () throws -> Result) throws -> Result {
    try FileLock.holding(swtpm.file("start.lock"), timeout: deadline.remaining, body)
  }

  private func launch(by deadline: Deadline) throws {
    let command = try Swtpm.command(logsBus: false)
    let state = swtpm.file(Swtpm.stateName)
    let hint =
      "If \(state.printable) is lost or damaged, restore it from a backup. "
      + "To start afresh, without the simulator's keys, move \(directory.printable) away."
    // swtpm would quietly make a new TPM. A damaged state it refuses by itself.
    guard try access(state, F_OK) == 0 || (!Files.exists(marker) && !Files.exists(state)) else {
      throw EnclaveError(.unavailable, "The simulator's state is missing, and its keys need it.", hint: hint)
    }
    swtpm.removeSockets()
    let log = try swtpm.openLog(emptied: true)
    defer { log.close() }
    do {
      let life = try FileDescriptor.open(lifePath, flags: O_RDWR | O_CREAT)
      defer { life.close() }
      try systemCall("lock \(lifePath)") { flock(life.rawValue, LOCK_EX) }
      // The shell ends at once, which leaves swtpm to init. Its own --daemon would leave the folder.
      let shell = try ChildProcess(
        ["/bin/sh", "-c", "\"$@\" &", "enclave-simulator"] + command, environment: Swtpm.environment,
        descriptors: [2: log, 3: life], directory: directory, newSession: true)
      _ = try? shell.wait()
    }
    try swtpm.waitUntilReady(by: deadline, hint: hint) { isAlive }
  }

  /// Whether a swtpm exists here, answering or not.
  private var isAlive: Bool {
    guard stateHolder == nil else { return true }
    guard let life = try? FileDescriptor.open(lifePath) else { return false }
    defer { life.close() }
    return flock(life.rawValue, LOCK_SH | LOCK_NB) != 0
  }

  /// The process that has swtpm's own lock on the state; 0 if it is in another PID namespace.
  private var stateHolder: pid_t? {
    guard let file = try? FileDescriptor.open(swtpm.file(".lock")) else { return nil }
    defer { file.close() }
    var lock = flock()
    lock.l_type = Int16(F_WRLCK)
    return fcntl(file.rawValue, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : nil
  }

  private func signal(_ number: Int32) {
    // On a shared file system the ID may be one from another machine.
    var (its, ours) = (stat(), stat())
    guard let holder = stateHolder, holder > 0, stat("/proc/\(holder)/cwd", &its) == 0, stat(directory, &ours) == 0,
      (its.st_dev, its.st_ino) == (ours.st_dev, ours.st_ino)
    else { return }
    kill(holder, number)
  }

  private func terminate(by deadline: Deadline) throws {
    let hasEnded: Bool? = deadline.poll {
      guard isAlive else { return true }
      // Again each time, since swtpm misses a signal that comes while it starts.
      signal(SIGTERM)
      signal(SIGCONT)
      return nil
    }
    guard hasEnded == true else {
      throw EnclaveError(
        .timedOut, "Another process holds the simulator's state in \(directory.printable), and did not let go.",
        hint: "Stop the swtpm that uses that folder. It may be in another container or on another machine.")
    }
  }

  /// swtpm does not sync what it writes, and every key depends on the seeds in this file.
  private func synchronizeState() throws {
    guard try Files.exists(swtpm.file(Swtpm.stateName)) else { return }
    let state = try FileDescriptor.open(swtpm.file(Swtpm.stateName))
    defer { state.close() }
    try state.synchronize()
    try Files.synchronize(directory: directory)
  }

  /// A folder whose path a TCTI cannot hold is reached through a short link.
  private func endpoint() throws -> (tcti: String, link: String?) {
    let path = try Files.absolute(directory)
    if let tcti = Swtpm.tcti(in: path) { return (tcti, nil) }
    var status = stat()
    try systemCall("examine \(path)") { stat(path, &status) }
    let link = try Files.runtimeDirectory(under: nil) + "/simulator-\(status.st_dev)-\(status.st_ino)"
    try Files.link(link, to: path)
    guard let tcti = Swtpm.tcti(in: link) else {
      throw EnclaveError(.internalError, "The link \(link) is too long for a socket's address.")
    }
    return (tcti, link)
  }
}
