import EnclaveCrypto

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
  package func converse<Value>(_ body: (Screen) throws -> Value) throws -> Value { try body(Screen(prompt: self)) }

  package struct Screen {
    fileprivate let prompt: ApprovalPrompt

    package func show(_ notice: String) { prompt.show?(notice.printable) }

    /// Starts an agent that can show polkit's prompt for this process. False if there is no way to.
    package func startAgent() throws -> Bool { false }

    /// Returns once `file` can be read. Throws if the user or the task cancels.
    package func wait(toRead file: FileDescriptor) throws {
      while !file.waitToRead(until: Deadline(after: .milliseconds(50))) { try Cancellation.check() }
    }
  }
}
