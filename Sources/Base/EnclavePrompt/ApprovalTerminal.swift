import EnclaveCrypto
import EnclaveSystem
import Glibc

/// The controlling terminal while an approval waits on it, for a finger or at the prompt of polkit's text agent.
///
/// The keys belong to the agent, or to whatever reads next, so Ctrl-C is taken as a signal. It cancels the prompt
/// without ending the program that asked.
final class ApprovalTerminal {
  private static let cancelled: EnclaveError = EnclaveError(
    .authenticationCancelled, "The prompt for your approval was cancelled.")

  private let file: FileDescriptor
  private let turn: PromptTurn
  private var agent: ChildProcess?
  private var original: termios?

  /// Waits for other threads' prompts. Nil if there is no terminal, or it is not this process's to use.
  init?() throws {
    guard let file = try? FileDescriptor.open("/dev/tty", flags: O_RDWR | O_NONBLOCK) else { return nil }
    var isKept = false
    defer { if !isKept { file.close() } }
    guard tcgetpgrp(file.rawValue) == getpgrp() else { return nil }
    (self.file, turn) = (file, try PromptTurn.begin())
    isKept = true
    turn.hold(PromptTurn.endingSignals)
  }

  /// One try, which cannot block: the terminal may be gone, or its output stopped.
  func show(_ line: String) {
    let text = line + "\r\n"
    _ = write(file.rawValue, text, text.utf8.count)
  }

  /// Returns once the agent has registered with polkit, or has given up.
  func startAgent() throws -> Bool {
    var settings = termios()
    guard agent == nil, tcgetattr(file.rawValue, &settings) == 0,
      let program = try? ChildProcess.find("pkttyagent", searchPath: ChildProcess.defaultSearchPath)
    else { return false }
    original = settings
    // The agent reads a line, and leaves all else as it finds it. Suspended, it would come back with the echo on, and
    // quitting would ask for a dump of memory that holds half a password.
    settings.c_lflag |= tcflag_t(ICANON | ISIG)
    settings.c_iflag |= tcflag_t(ICRNL)
    withUnsafeMutableBytes(of: &settings.c_cc) { ($0[Int(VSUSP)], $0[Int(VQUIT)]) = (0, 0) }
    try systemCall("prepare the terminal") { tcsetattr(file.rawValue, TCSANOW, &settings) }

    let (registered, notifier) = try FileDescriptor.pipe()
    defer { registered.close() }
    do {
      defer { notifier.close() }
      let command = ChildProcess.endingWithThisThread([program, "--process", "\(getpid())", "--notify-fd", "3"])
      agent = try ChildProcess(command, descriptors: [3: notifier])
    }
    try wait(toRead: registered, checkingEvery: 50)
    return agent?.isRunning == true
  }

  func wait(toRead source: FileDescriptor, checkingEvery milliseconds: Int32) throws {
    repeat {
      try checkForCancellation()
    } while try !turn.wait(toRead: source, milliseconds: milliseconds)
  }

  func checkForCancellation() throws {
    // The agent aborts at Ctrl-D.
    let agentWasKilled = (try? agent?.wait(until: Deadline(after: .zero))).map { $0 > 128 } ?? false
    if agentWasKilled || turn.hasCaught(PromptTurn.endingSignals) { throw Self.cancelled }
  }

  func close() {
    agent?.end()
    var now = termios()
    // A shell that has taken the terminal back has made settings of its own.
    if var original, tcgetpgrp(file.rawValue) == getpgrp(), tcgetattr(file.rawValue, &now) == 0 {
      if now.c_lflag & tcflag_t(ECHO) < original.c_lflag & tcflag_t(ECHO) || turn.hasCaught([SIGINT]) {
        // The rest of a password must not reach the shell.
        tcflush(file.rawValue, TCIFLUSH)
        show("")
      }
      tcsetattr(file.rawValue, TCSANOW, &original)
    }
    file.close()
    turn.release(PromptTurn.endingSignals, answered: [SIGINT])
    turn.end()
  }
}
