/// A command together with the groups above it.
package struct CommandPath: Sendable {
  package let ancestors: [Command]
  package let command: Command

  package init(root: Command) { self.init(ancestors: [], command: root) }

  private init(ancestors: [Command], command: Command) {
    self.ancestors = ancestors
    self.command = command
  }

  /// As the user types it: `enclave key list`.
  package var title: String { (ancestors + [command]).map(\.name).joined(separator: " ") }

  /// This command and every one beneath it, in the table's order.
  package var tree: [CommandPath] { [self] + command.subcommands.flatMap { appending($0).tree } }

  package var flags: [Parameter] { (command.parameters + inherited).filter { $0.kind == .flag } }

  var root: Command { ancestors.first ?? command }
  var inherited: [Parameter] { ancestors.reversed().flatMap(\.parameters) }
  var operands: [Parameter] { command.parameters.filter { $0.kind != .flag } }

  /// The command that `words` name, starting from here.
  package func descending(_ words: [String]) throws -> CommandPath {
    try words.reduce(self) { path, word in
      guard let child = path.child(named: word) else { throw path.unknownCommand(word) }
      return child
    }
  }

  func child(named name: String) -> CommandPath? {
    command.entries.first { $0.name == name }.map { appending($0.command()) }
  }

  /// The operand that takes the argument at `index`.
  func operand(at index: Int) -> Parameter? {
    operands.dropFirst(index).first ?? operands.last { $0.kind == .remainder }
  }

  private func appending(_ child: Command) -> CommandPath {
    CommandPath(ancestors: ancestors + [command], command: child)
  }
}
