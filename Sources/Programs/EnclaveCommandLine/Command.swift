/// One entry in a program's table: something to run, or a group of further commands.
package struct Command: Sendable {
  package struct Example: Sendable {
    package let purpose: String
    package let line: String

    package init(_ purpose: String, _ line: String) {
      self.purpose = purpose
      self.line = line
    }
  }

  /// A subcommand that is built only if it is needed, since building them all would slow every start.
  package struct Entry: Sendable {
    let name: String
    /// The heading in the help that this entry and those after it come under.
    let topic: String?
    let command: @Sendable () -> Command

    package init(
      _ name: String, _ command: @autoclosure @escaping @Sendable () -> Command, starting topic: String? = nil
    ) {
      self.name = name
      self.topic = topic
      self.command = command
    }
  }

  package let name: String
  package let summary: String
  package let details: String?
  /// Those of a group apply to every command beneath it.
  package let parameters: [Parameter]
  package let rules: [Rule]
  package let examples: [Example]
  let entries: [Entry]
  package let action: (@Sendable (Arguments) throws -> Void)?

  package init(
    _ name: String, _ summary: String, details: String? = nil, parameters: [Parameter] = [], rules: [Rule] = [],
    examples: [Example] = [], subcommands: [Command] = [], deferred: [Entry] = [],
    action: (@Sendable (Arguments) throws -> Void)? = nil
  ) {
    self.name = name
    self.summary = summary
    self.details = details
    self.parameters = parameters
    self.rules = rules
    self.examples = examples
    entries = subcommands.map { Entry($0.name, $0) } + deferred
    self.action = action
  }

  package var subcommands: [Command] { entries.map { $0.command() } }

  /// The groups of its rule of forms, if it has one.
  package var forms: [[Parameter]] {
    rules.flatMap { if case .forms(let groups) = $0 { groups } else { [[Parameter]]() } }
  }

  /// Whether it runs another program, and so must keep its own exit statuses apart from that program's.
  package var runsProgram: Bool {
    parameters.contains { if case .program = $0.completion { true } else { false } }
  }

  /// A flag of this command or of any beneath it, since flags may come before the command's name.
  func flagInTree(_ spelling: String) -> Parameter? {
    parameters.first { $0.answers(to: spelling) } ?? subcommands.lazy.compactMap { $0.flagInTree(spelling) }.first
  }
}
