import EnclaveSystem
import EnclaveTestSupport
import FoundationEssentials

/// A Markdown file of this project, as the source of the code that it shows.
struct Document {
  let text: String

  init(_ path: String) throws {
    text = String(decoding: try Files.read("\(repositoryRoot)/\(path)", limit: 1 << 20), as: UTF8.self)
  }

  /// The content of each fenced block in `language`.
  func blocks(_ language: String) -> [String] {
    text.split(separator: "\n```").filter { $0.hasPrefix("\(language)\n") }.map {
      "\($0.dropFirst(language.count + 1))\n"
    }
  }

  /// The output that the `prints:` comments in `code` promise.
  static func promisedOutput(of code: String) -> String {
    code.split(separator: "\n").compactMap { line in
      line.firstRange(of: " prints: ").map { "\(line[$0.upperBound...])\n" }
    }.joined()
  }
}
