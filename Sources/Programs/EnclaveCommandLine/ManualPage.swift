/// A section 1 manual page in roff, made from a command table.
package struct ManualPage {
  /// A closing section that lists terms, such as exit statuses or files.
  package typealias Appendix = (title: String, entries: [(term: String, text: String)])

  package private(set) var text: String = ""

  package init(root: Command, version: String, appendices: [Appendix]) {
    let top = CommandPath(root: root)
    request("TH", root.name.uppercased(), "1", "", "\(root.name) \(version)", "User Commands")
    // Hyphenation would break flags and algorithm names, and justification stretches the lines that hold them.
    text += ".nh\n.ad l\n"
    request("SH", "NAME")
    line("\(root.name) - \(root.summary)")
    request("SH", "SYNOPSIS")
    synopsis(of: top)
    request("SH", "DESCRIPTION")
    paragraphs(top.paragraphs)
    request("SH", "OPTIONS")
    definitions(top.ownFlags.map { ($0.heading, $0.explanation) })
    request("SH", "COMMANDS")
    for path in top.tree.dropFirst() where path.command.action != nil || !path.ownFlags.isEmpty {
      request("SS", path.title)
      synopsis(of: path)
      paragraphs([path.command.summary] + path.paragraphs)
      definitions((path.operands + path.ownFlags).map { ($0.heading, $0.explanation) })
      examples(path.command.examples)
    }
    for appendix in appendices {
      request("SH", appendix.title.uppercased())
      definitions(appendix.entries)
    }
    request("SH", "EXAMPLES")
    examples(root.examples)
  }

  private mutating func synopsis(of path: CommandPath) {
    for (number, synopsis) in path.synopses.enumerated() {
      if number > 0 { request("br") }
      request("B", path.title)
      line(synopsis.joined(separator: " "))
    }
  }

  private mutating func paragraphs(_ paragraphs: [String]) {
    for paragraph in paragraphs {
      request("PP")
      line(paragraph)
    }
  }

  private mutating func definitions(_ entries: [(term: String, text: String)]) {
    for entry in entries {
      request("TP")
      request("B", entry.term)
      line(entry.text)
    }
  }

  private mutating func examples(_ examples: [Command.Example]) {
    for example in examples {
      paragraphs(["\(example.purpose):"])
      request("IP")
      request("EX")
      line(example.line)
      request("EE")
    }
  }

  private mutating func request(_ name: String, _ arguments: String...) {
    text += "." + name + arguments.map { " \"\(Self.escaped($0))\"" }.joined() + "\n"
  }

  /// A leading dot would make the line a request.
  private mutating func line(_ words: String) {
    text += (words.hasPrefix(".") ? "\\&" : "") + Self.escaped(words) + "\n"
  }

  private static func escaped(_ words: String) -> String {
    let escapes: [Character: String] = [
      "\\": "\\e", "-": "\\-", "'": "\\(aq", "\"": "\\(dq", "`": "\\(ga", "~": "\\(ti", "^": "\\(ha", "\n": " ",
    ]
    return words.map { escapes[$0] ?? String($0) }.joined()
  }
}
