extension CommandPath {
  /// What `--help` shows.
  package var help: String { help(listingAll: false) }

  /// Unless `listingAll`, the commands that have a topic are only named, under it.
  package func help(listingAll: Bool) -> String {
    var sections = [
      Layout.wrapped(command.summary),
      synopses.map { Layout.wrapped($0, after: "Usage: \(title) ", indent: 9) }.joined(),
    ]
    sections += paragraphs.map { Layout.wrapped($0) }
    var commands = tree.dropFirst().filter { $0.command.action != nil }.map { path in
      (String(path.title.dropFirst(title.count + 1)), path.command.summary)
    }
    var topics: [(String, String)] = []
    if !listingAll, let first = command.entries.firstIndex(where: { $0.topic != nil }) {
      commands = command.entries[..<first].map { ($0.name, $0.command().summary) }
      for entry in command.entries[first...] {
        let (topic, names) = entry.topic.map { ($0 + ":", "") } ?? topics.removeLast()
        topics.append((topic, names.isEmpty ? entry.name : "\(names), \(entry.name)"))
      }
    }
    let lists = [
      ("Commands", commands), ("More commands", topics), ("Arguments", operands.map { ($0.heading, $0.explanation) }),
      ("Flags", ownFlags.map { ($0.heading, $0.explanation) }),
    ]
    for (heading, entries) in lists where !entries.isEmpty {
      sections.append("\(heading):\n" + Layout.definitions(entries))
    }
    if !examples.isEmpty {
      sections.append("Examples:\n" + examples.map { "  # \($0.purpose)\n  \($0.line)\n" }.joined())
    }
    if !inherited.isEmpty {
      let names = inherited.map(\.name).joined(separator: ", ")
      sections.append(Layout.wrapped("'\(root.name) --help' explains the flags of every command: \(names)."))
    }
    return sections.joined(separator: "\n")
  }

  var ownFlags: [Parameter] { command.parameters.filter { $0.kind == .flag } }

  var paragraphs: [String] { command.details?.split(separator: "\n").map(String.init) ?? [] }

  /// Each usage line after the command's name, in pieces that should stay whole.
  var synopses: [[String]] {
    let forms = command.forms
    guard !forms.isEmpty else { return [synopsis(of: command.parameters)] }
    return forms.map { form in
      synopsis(
        of: command.parameters.compactMap { parameter in
          if form.contains(where: { $0.name == parameter.name }) { return parameter.required }
          return forms.joined().contains { $0.name == parameter.name } ? nil : parameter
        })
    }
  }

  private func synopsis(of parameters: [Parameter]) -> [String] {
    guard command.action != nil else { return ["COMMAND", "[FLAGS]"] }
    let alternatives = command.rules.compactMap { if case .exactlyOne(let group) = $0 { group } else { nil } }
    var pieces: [String] = []
    for parameter in parameters {
      if let group = alternatives.first(where: { $0.contains { $0.name == parameter.name } }) {
        if group.first?.name == parameter.name { pieces.append("(\(group.map(\.usage).joined(separator: " | ")))") }
        continue
      }
      let usage = parameter.isRequired ? parameter.usage : "[\(parameter.usage)]"
      let separator = parameter.kind == .remainder && command.runsProgram ? "-- " : ""
      pieces.append(separator + usage + (parameter.isRepeatable ? "..." : ""))
    }
    return pieces.isEmpty ? ["[FLAGS]"] : pieces
  }

  /// A group with no examples of its own borrows one from each of its commands.
  private var examples: [Command.Example] {
    command.examples.isEmpty ? command.subcommands.compactMap(\.examples.first) : command.examples
  }
}
