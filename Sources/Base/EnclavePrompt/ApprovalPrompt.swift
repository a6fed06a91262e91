import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// The client's side of a prompt that the presence service runs: where its notices go, and how the user cancels it.
package struct ApprovalPrompt: Sendable {
  /// Whether notices may go to the controlling terminal, and polkit's text agent may be started there.
  package var usesTerminal: Bool
  /// The askpass program that shows notices where there is no terminal.
  package var askpass: @Sendable () -> String?
  /// The caller's own display, which comes before the others.
  package var show: (@Sendable (String) -> Void)?

  package init(
    usesTerminal: Bool = false, askpass: @escaping @Sendable () -> String? = { nil },
    show: (@Sendable (String) -> Void)? = nil
  ) {
    self.usesTerminal = usesTerminal
    self.askpass = askpass
    self.show = show
  }

  package func or(_ other: ApprovalPrompt?) -> ApprovalPrompt {
    ApprovalPrompt(
      usesTerminal: usesTerminal || other?.usesTerminal == true, askpass: { askpass() ?? other?.askpass() },
      show: show ?? other?.show)
  }

  /// Runs one conversation. Whatever the screen started is gone, and the terminal is as it was, when this returns.
  package func converse<Value>(_ body: (Screen) throws -> Value) throws -> Value {
    let screen = Screen(prompt: self)
    defer { screen.close() }
    do {
      return try body(screen)
    } catch {
      // Ctrl-C ends polkit's agent too, which the service may report first, as a refusal.
      try screen.terminal?.checkForCancellation()
      throw error
    }
  }

  /// It takes the terminal only once there is something to show, so a dialog on the desktop holds up no other prompt.
  package final class Screen {
    private static let pollMilliseconds: Int32 = 50

    private let prompt: ApprovalPrompt
    fileprivate private(set) var terminal: ApprovalTerminal?
    private var dialog: AskpassNotice?

    fileprivate init(prompt: ApprovalPrompt) { self.prompt = prompt }

    package func show(_ notice: String) {
      let line = notice.printable
      if let show = prompt.show { return show(line) }
      if dialog == nil, let terminal = try? takeTerminal() { return terminal.show(line) }
      dialog = dialog ?? prompt.askpass().map(AskpassNotice.init)
      if let dialog { return dialog.show(line) }
      // The reader must never wait for a finger with nothing said about what for.
      try? FileDescriptor.standardError.write(Array((line + "\n").utf8))
    }

    /// Starts an agent that can show polkit's prompt for this process. False if there is no way to.
    package func startAgent() throws -> Bool { try takeTerminal()?.startAgent() ?? false }

    /// Returns once `file` can be read. Throws if the user or the task cancels.
    package func wait(toRead file: FileDescriptor) throws {
      if let terminal { return try terminal.wait(toRead: file, checkingEvery: Self.pollMilliseconds) }
      repeat {
        try Cancellation.check()
      } while !file.waitToRead(until: Deadline(after: .milliseconds(Self.pollMilliseconds)))
    }

    fileprivate func close() {
      dialog?.close()
      terminal?.close()
      (dialog, terminal) = (nil, nil)
    }

    private func takeTerminal() throws -> ApprovalTerminal? {
      if terminal == nil, prompt.usesTerminal { terminal = try ApprovalTerminal() }
      return terminal
    }
  }
}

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
