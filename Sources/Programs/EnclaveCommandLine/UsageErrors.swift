import EnclaveCoding
import EnclaveCrypto

// None of these quotes a value or a stray argument: either may be a secret that was typed in the wrong place.
extension CommandPath {
  /// A mistake on the command line, with a pointer to this command's help.
  package func usageError(_ message: String) -> EnclaveError {
    EnclaveError(.invalidArgument, message, hint: "See '\(title) --help'.")
  }

  var tooManyOperands: EnclaveError {
    let allowed = operands.isEmpty ? "only flags" : "only \(operands.map(\.name).listed(joiner: "and"))"
    return usageError("There are too many arguments: '\(title)' takes \(allowed).")
  }

  func unknownCommand(_ word: String) -> EnclaveError {
    let message = "'\(word.abridged)' is not a command of '\(title)'."
    let near = Spelling.nearest(to: word, among: command.subcommands.map(\.name)).flatMap(child(named:))
    guard let meant = near ?? tree.dropFirst().first(where: { $0.command.name == word }) else {
      return usageError(message)
    }
    return EnclaveError(.invalidArgument, message, hint: "Did you mean '\(meant.title)'?")
  }

  func unknownFlag(_ spelling: String) -> EnclaveError {
    let names = flags.map(\.name)
    // The secret may have been run together with the flag's name, so only the part that we know is quoted.
    for name in names where name.hasSuffix("-file") && spelling.hasPrefix(name.dropLast("-file".count)) {
      let stem = String(name.dropLast("-file".count))
      guard spelling == stem || Spelling.nearest(to: spelling, among: [name]) == nil else { continue }
      return EnclaveError(
        .invalidArgument, "There is no flag \(stem): other users can read a program's arguments.",
        hint: "Use \(name) FILE. A descriptor such as /dev/fd/3 works too.")
    }
    let message = "'\(title)' has no flag \(spelling.abridged)."
    guard spelling.hasPrefix("--"), let near = Spelling.nearest(to: spelling, among: names) else {
      return usageError(message)
    }
    return EnclaveError(.invalidArgument, message, hint: "Did you mean \(near)?")
  }
}

extension String {
  fileprivate var abridged: String {
    let word = prefix { $0 != "=" && !$0.isWhitespace }.prefix(40)
    return String(word).printable + (word.endIndex == endIndex ? "" : "...")
  }
}
