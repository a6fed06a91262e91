import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem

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
