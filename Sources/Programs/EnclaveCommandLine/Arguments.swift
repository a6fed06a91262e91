import EnclaveCrypto

/// A parsed command line. Call `validate()` before acting on it.
package struct Arguments: Sendable {
  package let path: CommandPath
  /// False if a word stood where a command belongs, and was not one.
  package let namesCommand: Bool
  private let values: [String: [String]]
  private let problem: EnclaveError?

  /// `words` leaves out the program's own name.
  package init(parsing words: [String], root: Command) { self = Parser(words, root: root).arguments }

  init(path: CommandPath, values: [String: [String]], problem: EnclaveError?, namesCommand: Bool) {
    self.path = path
    self.values = values
    self.problem = problem
    self.namesCommand = namesCommand
  }

  /// Throws the first mistake, if there is one.
  package func validate() throws {
    if let problem { throw problem }
    let command = path.command
    guard command.action != nil else {
      throw path.usageError("'\(path.title)' needs a command: \(command.subcommands.map(\.name).listed(joiner: "or")).")
    }
    for parameter in command.parameters where parameter.isRequired { _ = try value(of: parameter) }
    for rule in command.rules {
      if let violation = rule.violation(in: self) { throw path.usageError(violation) }
    }
  }

  package func has(_ parameter: Parameter) -> Bool { values[parameter.name] != nil }

  package subscript(parameter: Parameter) -> String? { values[parameter.name]?.first }

  /// Every value of a repeatable flag or of a remainder.
  package func all(_ parameter: Parameter) -> [String] { values[parameter.name] ?? [] }

  /// The value of a parameter that has to be there.
  package func value(of parameter: Parameter) throws -> String {
    guard let value = self[parameter] else { throw path.usageError("'\(path.title)' needs \(parameter.usage).") }
    return value
  }

  /// Converts a value, if one was given. The refusal says what was `expected`, and does not quote the value.
  package func value<Value>(
    of parameter: Parameter, expected: @autoclosure () -> String, _ convert: (String) -> Value?
  ) throws -> Value? {
    guard let text = self[parameter] else { return nil }
    guard let value = convert(text) else { throw path.usageError("\(parameter.name) must be \(expected()).") }
    return value
  }

  /// One of the parameter's choices, in any letter case.
  package func choice<Value>(_ parameter: Parameter, _ convert: (String) -> Value?) throws -> Value? {
    try value(of: parameter, expected: parameter.choices.listed(joiner: "or")) { convert($0.lowercased()) }
  }

  package func duration(_ parameter: Parameter) throws -> Duration? {
    try value(of: parameter, expected: "a time above zero, such as 500ms, 30s, 5m, 1h30m or 7d", Duration.init(text:))
  }

  package func integer(_ parameter: Parameter, in range: ClosedRange<Int>) throws -> Int? {
    try value(of: parameter, expected: "a whole number from \(range.lowerBound) to \(range.upperBound)") { text in
      Int(text).flatMap { range.contains($0) ? $0 : nil }
    }
  }

  package func bytes(_ parameter: Parameter) throws -> [UInt8]? {
    try value(of: parameter, expected: "an even number of hex digits", [UInt8].init(hex:))
  }
}

extension Duration {
  private static let millisecondsPerUnit: [String: Double] = [
    "ms": 1, "s": 1_000, "m": 60_000, "h": 3_600_000, "d": 86_400_000,
  ]
  private static let acceptedMilliseconds: ClosedRange<Double> = 1...(100 * 365 * 86_400_000)

  /// Reads `500ms`, `30s`, `1.5m`, `1h30m`, `7d` or a bare number of seconds, from a millisecond to a century.
  package init?(text: String) {
    var rest = text.lowercased()[...]
    var total = 0.0
    while !rest.isEmpty {
      let number = rest.prefix { $0.isASCII && ($0.isNumber || $0 == ".") }
      let unit = rest[number.endIndex...].prefix(while: \.isLetter)
      let isBare = number.count == text.count
      guard let amount = Double(number), let scale = Self.millisecondsPerUnit[isBare ? "s" : String(unit)] else {
        return nil
      }
      total += amount * scale
      rest = rest[unit.endIndex...]
    }
    guard Self.acceptedMilliseconds.contains(total), let whole = Int64(exactly: total.rounded()) else { return nil }
    self = .milliseconds(whole)
  }
}
