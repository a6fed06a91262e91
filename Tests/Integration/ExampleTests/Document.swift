import EnclaveSystem
import EnclaveTestSupport
import FoundationEssentials
import Testing

/// A Markdown page of this project, as the source of the code that it shows.
struct Document: Sendable, CustomTestStringConvertible {
  struct Block {
    let language: String
    /// The anchor of the heading above it.
    let heading: String
    var code = ""
  }

  /// From the top of the repository.
  let path: String
  let text: String
  private(set) var fenced: [Block] = []
  private(set) var anchors: [String] = []

  /// Every page but those about the tests. They are searched for, so that a new one cannot be left out.
  static func all() throws -> [Document] {
    let skipped = ["(", "-name", ".?*", "-o", "-path", "./Tests", "-o", "-path", "./dist", ")", "-prune"]
    let found = try run(
      ["find", "."] + skipped + ["-o", "-name", "*.md", "-printf", "%P\n"], directory: repositoryRoot)
    return try found.succeeded().text.split(separator: "\n").sorted().map { try Document(String($0)) }
  }

  init(_ path: String) throws {
    self.path = path
    text = String(decoding: try Files.read("\(repositoryRoot)/\(path)", limit: 1 << 20), as: UTF8.self)
    var open: Block?
    for line in text.split(separator: "\n", omittingEmptySubsequences: false) {
      let unindented = line.drop { $0 == " " }
      let isFence = unindented.hasPrefix("```") || unindented.hasPrefix("~~~")
      if isFence, let block = open {
        fenced.append(block)
        open = nil
      } else if isFence {
        open = Block(language: String(unindented.dropFirst(3)), heading: anchors.last ?? "")
      } else if open != nil {
        open?.code += line + "\n"
      } else if line.hasPrefix("#") {
        let words = line.drop { $0 == "#" }.dropFirst().lowercased().replacing(" ", with: "-")
        anchors.append(words.filter { $0.isLetter || $0.isNumber || $0 == "-" })
      }
    }
    try #require(open == nil, "\(path) leaves a block open.")
  }

  var testDescription: String { path }

  /// The content of each fenced block in `language`.
  func blocks(_ language: String) -> [String] { fenced.filter { $0.language == language }.map(\.code) }

  /// The blocks in `language`, with those under one heading joined.
  func sections(_ language: String) -> [Block] {
    var sections: [Block] = []
    for block in fenced where block.language == language {
      if sections.last?.heading == block.heading {
        sections[sections.count - 1].code += block.code
      } else {
        sections.append(block)
      }
    }
    return sections
  }

  /// The output that the `prints:` comments in `code` promise.
  static func promisedOutput(of code: String) -> String {
    code.split(separator: "\n").compactMap { line in
      line.firstRange(of: " prints: ").map { "\(line[$0.upperBound...])\n" }
    }.joined()
  }
}
