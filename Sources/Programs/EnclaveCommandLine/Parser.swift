// EnclaveCommandLine: parses arguments against a table of commands, and makes help, manual pages and completions from
// the same table.

import EnclaveCrypto

/// Reads a command line to its end, even past a mistake, so that `--help`, `--json` and completion still work.
struct Parser {
  private(set) var path: CommandPath
  /// The flag at the very end, if its value has yet to be typed.
  private(set) var awaitingValue: Parameter?
  private(set) var flagsHaveEnded: Bool = false
  private(set) var operands: [String] = []
  private var flags: [(spelling: String, value: String?)] = []
  /// How many operands came before `--`.
  private var separator: Int?
  private var unknownCommand: (error: EnclaveError, flagsBefore: Int)?

  init(_ words: [String], root: Command) {
    path = CommandPath(root: root)
    var rest = words[...]
    while let word = rest.popFirst() {
      if word == "--" && !flagsHaveEnded {
        flagsHaveEnded = true
        separator = operands.count
      } else if let (spelling, attached) = Self.split(word), !flagsHaveEnded, !isThumbprintOperand(word) {
        let flag = lookUp(spelling)
        let wantsNext = attached == nil && flag?.placeholder != nil
        if wantsNext && rest.isEmpty { awaitingValue = flag }
        // `-o --force` is a forgotten value far more often than a file of that name.
        let isThumbprint = flag?.placeholder == "THUMBPRINT" && rest.first.map(Self.isThumbprint) == true
        let takesNext = wantsNext && (isThumbprint || rest.first.map { Self.split($0) == nil } == true)
        flags.append((spelling, takesNext ? rest.popFirst() : attached))
      } else {
        take(positional: word)
      }
    }
  }

  /// Separates `--flag=value`, `-fvalue` and `-f=value`. Anything that is not a flag gives nil.
  static func split(_ word: String) -> (spelling: String, value: String?)? {
    // Bytes, because a combining mark at the start of a value would fuse with the `=` before it.
    let bytes = word.utf8
    guard bytes.first == UInt8(ascii: "-"), bytes.count > 1 else { return nil }
    let isLong = bytes.dropFirst().first == UInt8(ascii: "-")
    let name = isLong ? bytes.prefix { $0 != UInt8(ascii: "=") } : bytes.prefix(2)
    let tail = bytes[name.endIndex...]
    let value = tail.first == UInt8(ascii: "=") ? tail.dropFirst() : tail
    return (String(decoding: name, as: UTF8.self), tail.isEmpty ? nil : String(decoding: value, as: UTF8.self))
  }

  /// One thumbprint in 64 starts with a dash, and no flag is as long as one.
  private static func isThumbprint(_ word: String) -> Bool { word.utf8.count == 43 && [UInt8](base64: word) != nil }

  private func isThumbprintOperand(_ word: String) -> Bool {
    operand(at: operands.count)?.name == "ID" && Self.isThumbprint(word)
  }

  /// The parameter that takes the operand at `index`.
  func operand(at index: Int) -> Parameter? {
    guard let list = path.operands.first, list.kind == .operand, list.isRepeatable else {
      return path.operand(at: index)
    }
    return index < separator ?? .max ? list : path.operands.last
  }

  func lookUp(_ spelling: String) -> Parameter? {
    path.flags.first { $0.answers(to: spelling) } ?? path.root.flagInTree(spelling)
  }

  private mutating func take(positional word: String) {
    guard unknownCommand == nil else { return }
    if path.command.entries.isEmpty {
      if operand(at: operands.count)?.kind == .remainder && path.command.runsProgram { flagsHaveEnded = true }
      operands.append(word)
    } else if let child = path.child(named: word) {
      path = child
    } else {
      unknownCommand = (path.unknownCommand(word), flags.count)
    }
  }

  var arguments: Arguments {
    var values: [String: [String]] = [:]
    var problems: [EnclaveError] = []
    let known = path.flags
    for (spelling, value) in flags {
      guard let flag = known.first(where: { $0.answers(to: spelling) }) else {
        // With no command yet, the flag may well be right and the command missing.
        if path.command.action != nil || lookUp(spelling) == nil { problems.append(path.unknownFlag(spelling)) }
        continue
      }
      if let problem = misuse(of: flag, value: value, isRepeat: values[flag.name] != nil) { problems.append(problem) }
      values[flag.name, default: []].append(value ?? "")
    }
    // What follows an unknown flag may be its secret value, and must not be quoted as a command.
    if let unknownCommand, flags.prefix(unknownCommand.flagsBefore).allSatisfy({ lookUp($0.spelling) != nil }) {
      problems.insert(unknownCommand.error, at: 0)
    }
    for (index, word) in operands.enumerated() {
      guard let operand = operand(at: index) else {
        problems.append(path.tooManyOperands)
        break
      }
      if word.isEmpty && operand.kind == .operand { problems.append(path.usageError("\(operand.name) is empty.")) }
      values[operand.name, default: []].append(word)
    }
    return Arguments(path: path, values: values, problem: problems.first, namesCommand: unknownCommand == nil)
  }

  private func misuse(of flag: Parameter, value: String?, isRepeat: Bool) -> EnclaveError? {
    if isRepeat && !flag.isRepeatable { return path.usageError("\(flag.name) is given more than once.") }
    guard let placeholder = flag.placeholder else {
      return value == nil ? nil : path.usageError("\(flag.name) takes no value.")
    }
    guard let value else {
      let hint = "Write \(flag.name) \(placeholder), or \(flag.name)=\(placeholder) if the value starts with a dash."
      return EnclaveError(.invalidArgument, "\(flag.name) needs a value.", hint: hint)
    }
    // An unset shell variable must not quietly select a default. No bytes at all is a fair hex string, though.
    return value.isEmpty && placeholder != "HEX" ? path.usageError("The value of \(flag.name) is empty.") : nil
  }
}
