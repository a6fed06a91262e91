/// Answers a shell's question of what may come next. The scripts in `Shell` only pass the question on, so they
/// never go stale and all shells agree with the parser.
package enum Completer {
  /// The first argument with which a script calls the program.
  package static let request: String = "__complete"

  /// `words` ends with the one being typed. The answer's first line is `words`, `files`, `directories` or
  /// `programs`. After `words`, each line is a whole word, a tab and a description.
  package static func answer(_ words: [String], root: Command) -> String {
    let current = words.last ?? ""
    let parser = Parser(words.dropLast(), root: root)
    let path = parser.path
    if let flag = parser.awaitingValue { return values(flag.completion, typed: current, parser: parser) }
    if current.hasPrefix("-") && !parser.flagsHaveEnded {
      if let (spelling, value) = Parser.split(current), let value, spelling.hasPrefix("--") {
        return values(
          parser.lookUp(spelling)?.completion ?? .nothing, typed: value, after: spelling + "=", parser: parser)
      }
      let given = parser.arguments
      return list(path.flags.filter { $0.isRepeatable || !given.has($0) }.map { ($0.name, $0.help) }, typed: current)
    }
    guard path.command.subcommands.isEmpty else { return commands(of: path, typed: current) }
    return values(parser.operand(at: parser.operands.count)?.completion ?? .nothing, typed: current, parser: parser)
  }

  private static func values(
    _ completion: Parameter.Completion, typed: String, after lead: String = "", parser: Parser
  ) -> String {
    switch completion {
    case .nothing: return list([], typed: typed)
    case .file: return "files\n"
    case .directory: return "directories\n"
    case .program: return parser.operands.isEmpty ? "programs\n" : "files\n"
    case .commands:
      return commands(of: try? CommandPath(root: parser.path.root).descending(parser.operands), typed: typed)
    case .choices(let choices): return list(choices.map { (lead + $0, "") }, typed: lead + typed)
    case .lookup(let find): return list(find(parser.arguments).map { (lead + $0, "") }, typed: lead + typed)
    }
  }

  private static func commands(of path: CommandPath?, typed: String) -> String {
    list(path?.command.subcommands.map { ($0.name, $0.summary) } ?? [], typed: typed)
  }

  private static func list(_ candidates: [(word: String, description: String)], typed: String) -> String {
    // A shell puts the word on the command line as it is, so one that would need quoting is left out.
    let safe = candidates.filter { candidate in
      candidate.word.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "._-@=:/,+".contains($0)) }
    }
    return "words\n" + safe.filter { $0.word.hasPrefix(typed) }.map { "\($0.word)\t\($0.description)\n" }.joined()
  }
}
