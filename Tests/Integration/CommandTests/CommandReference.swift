@testable import EnclaveCommandLine

/// A program's command table as a Markdown page. It is here, and not shipped, since only the manual needs it.
struct CommandReference {
  private static let width = 120

  let root: CommandPath
  /// Flags that many commands take, and that are explained once, beside the root's.
  let common: [Parameter]

  var text: String {
    let groups = root.tree.filter { $0.ancestors.count == 1 }
    var blocks = [
      "# Commands",
      "<!-- Generated from the command table. Do not edit: CONTRIBUTING.md says how to generate it again. -->",
      paragraph("This is what '\(root.title) COMMAND --help' says.")
        + " [The command line](cli.md) has the conventions, statuses and JSON.",
      (["| Command | Purpose |", "|---|---|"] + groups.map(row)).joined(separator: "\n"),
      "## Everywhere",
    ]
    blocks += root.paragraphs.map(paragraph)
    blocks.append(list(root.ownFlags + common))
    blocks += root.tree.dropFirst().flatMap(section)
    return blocks.filter { !$0.isEmpty }.joined(separator: "\n\n") + "\n"
  }

  /// The parameters that a command's own section explains.
  func explained(in path: CommandPath) -> [Parameter] {
    (path.operands + path.ownFlags).filter { parameter in
      !common.contains { $0.name == parameter.name && $0.help == parameter.help }
    }
  }

  private func row(_ path: CommandPath) -> String {
    "| [`\(path.command.name)`](#\(path.title.replacing(" ", with: "-"))) | \(inline(path.command.summary)) |"
  }

  private func section(_ path: CommandPath) -> [String] {
    var blocks = [String(repeating: "#", count: path.ancestors.count + 1) + " " + path.title]
    if path.command.action != nil {
      blocks.append(
        "```text\n" + path.synopses.map { filled(["Usage: \(path.title)"] + $0, indent: 9) }.joined(separator: "\n")
          + "\n```")
    }
    blocks += ([path.command.summary] + path.paragraphs).map(paragraph)
    blocks.append(list(explained(in: path)))
    if !path.command.examples.isEmpty {
      blocks.append("```sh\n" + path.command.examples.map { "# \($0.purpose)\n\($0.line)\n" }.joined() + "```")
    }
    return blocks
  }

  private func list(_ parameters: [Parameter]) -> String {
    parameters.map { filled(["- `\($0.heading)`:"] + words(of: $0.explanation), indent: 2) }.joined(separator: "\n")
  }

  private func paragraph(_ text: String) -> String { filled(words(of: text), indent: 0) }

  /// A span of code counts as one word.
  private func words(of text: String) -> [String] {
    inline(text).matches(of: /(?:`[^`]*`|\S)+/).map { String($0.output) }
  }

  /// Sets quoted words and flags as code, and escapes what Markdown would take for its own.
  private func inline(_ text: String) -> String {
    let special = /(^|[ (])(?:'([^']+)'(?![a-z])|(--?[a-z][a-z0-9-]*))|([\\*<|])/
    return text.replacing(special) { match in
      if let character = match.4 { return "\\\(character)" }
      return "\(match.1 ?? "")`\(match.2 ?? match.3 ?? "")`"
    }
  }

  private func filled(_ pieces: [String], indent: Int) -> String {
    var lines = Array(pieces.prefix(1))
    for piece in pieces.dropFirst() {
      if lines[lines.count - 1].count + 1 + piece.count > Self.width {
        lines.append(String(repeating: " ", count: indent) + piece)
      } else {
        lines[lines.count - 1] += " " + piece
      }
    }
    return lines.joined(separator: "\n")
  }
}
