/// A flag or a positional argument. The parser, help, completions and the manual all read this one description.
package struct Parameter: Sendable {
  package enum Kind: Sendable {
    case flag
    case operand
    /// Every remaining argument. Flags after the first of them are not ours, as with `env`.
    case remainder
  }

  /// What the shell offers for a value.
  package enum Completion: Sendable {
    case nothing
    case file
    case directory
    case program
    /// The names of this program's own commands.
    case commands
    case choices([String])
    /// Looked up at the moment of completion, given what has been typed so far.
    case lookup(@Sendable (Arguments) -> [String])
  }

  package let kind: Kind
  /// `--key` for a flag and `FILE` for an operand.
  package let name: String
  package let short: String?
  /// Stands for a flag's value in help. A flag without one is a switch.
  package let placeholder: String?
  package let help: String
  package let completion: Completion
  /// The environment variable that the flag overrides.
  package let variable: String?
  package let isRepeatable: Bool
  package private(set) var isRequired: Bool = false

  package static func flag(
    _ name: String, short: String? = nil, value: String? = nil, _ help: String, completion: Completion = .nothing,
    variable: String? = nil, isRepeatable: Bool = false
  ) -> Parameter {
    Parameter(
      kind: .flag, name: name, short: short, placeholder: value, help: help, completion: completion,
      variable: variable, isRepeatable: isRepeatable)
  }

  package static func operand(_ name: String, _ help: String, completion: Completion = .nothing) -> Parameter {
    Parameter(
      kind: .operand, name: name, short: nil, placeholder: nil, help: help, completion: completion, variable: nil,
      isRepeatable: false)
  }

  /// Takes every word up to `--`, after which comes the command's remainder.
  package static func list(_ name: String, _ help: String) -> Parameter {
    Parameter(
      kind: .operand, name: name, short: nil, placeholder: nil, help: help, completion: .nothing, variable: nil,
      isRepeatable: true)
  }

  package static func remainder(_ name: String, _ help: String, completion: Completion) -> Parameter {
    Parameter(
      kind: .remainder, name: name, short: nil, placeholder: nil, help: help, completion: completion, variable: nil,
      isRepeatable: true)
  }

  package static let help: Parameter = .flag("--help", short: "-h", "Show help, with an example.")
  package static let version: Parameter = .flag("--version", "Show the version.")

  /// The same parameter, for a command that cannot do without it.
  package var required: Parameter {
    var copy = self
    copy.isRequired = true
    return copy
  }

  var choices: [String] {
    guard case .choices(let choices) = completion else { return [] }
    return choices
  }

  /// As in a usage line: `-k NAME`.
  var usage: String { [short ?? name, placeholder].compactMap { $0 }.joined(separator: " ") }

  /// As in a list of flags: `-k, --key NAME`.
  var heading: String { (short.map { "\($0), " } ?? "") + name + (placeholder.map { " \($0)" } ?? "") }

  /// The help, with the choices and the variable spelled out.
  var explanation: String {
    let listed = choices.isEmpty ? "" : " One of: \(choices.joined(separator: ", "))."
    return help + listed + (variable.map { " Variable: \($0)." } ?? "")
  }

  func answers(to spelling: String) -> Bool { kind == .flag && (spelling == name || spelling == short) }
}

extension Parameter.Completion {
  /// The raw values of an enumeration.
  package static func cases<Choice: CaseIterable & RawRepresentable<String>>(of type: Choice.Type) -> Self {
    .choices(type.allCases.map { $0.rawValue })
  }
}

/// A condition on which parameters may be given together.
package enum Rule: Sendable {
  case exactlyOne([Parameter])
  case atMostOne([Parameter])
  /// The first means nothing without the second.
  case needs(Parameter, Parameter)
  /// All of one group are given, and none of the others. Each group has a usage line of its own.
  case forms([[Parameter]])

  /// What is wrong, as a sentence.
  func violation(in arguments: Arguments) -> String? {
    switch self {
    case .exactlyOne(let group) where !group.contains(where: arguments.has):
      return "'\(arguments.path.title)' needs \(group.map(\.usage).listed(joiner: "or"))."
    case .exactlyOne(let group), .atMostOne(let group):
      let given = group.filter(arguments.has).map(\.name)
      return given.count > 1 ? "\(given.listed(joiner: "and")) cannot be used together." : nil
    case .forms(let groups):
      let begun = groups.filter { $0.contains(where: arguments.has) }
      if let clash = Rule.atMostOne(begun.compactMap { $0.first(where: arguments.has) }).violation(in: arguments) {
        return clash
      }
      return (begun.first ?? groups.first)?.first { !arguments.has($0) }.map {
        "'\(arguments.path.title)' needs \($0.usage)."
      }
    case .needs(let dependent, let needed):
      return arguments.has(dependent) && !arguments.has(needed) ? "\(dependent.name) needs \(needed.usage)." : nil
    }
  }
}
