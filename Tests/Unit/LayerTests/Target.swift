import EnclaveTestSupport
import FoundationEssentials

/// One of the package's targets: what the manifest says of it, and what its files import.
struct Target {
  private struct Manifest: Decodable {
    struct Entry: Decodable {
      let name: String
      let path: String
      let dependencies: [[String: [String?]]]
    }

    let targets: [Entry]
  }

  let name: String
  let path: String
  let dependencies: Set<String>
  /// Only the package's own modules.
  var imports: Set<String>

  /// Nil for what is not shipped.
  var layer: String? { path.hasPrefix("Sources/") ? String(path.split(separator: "/")[1]) : nil }

  /// In the manifest's order.
  static let all: Result<[Target], any Error> = Result {
    // The package's own build folder is locked while its tests run.
    let scratch = try Scratch()
    let dump = try run([
      "swift", "package", "--package-path", repositoryRoot, "--scratch-path", scratch.path, "dump-package",
    ])
    let entries = try JSONDecoder().decode(Manifest.self, from: dump.succeeded().output).targets
    return try entries.map { entry in
      let found = try run([
        "grep", "-rhoP", "--include=*.swift", #"^(\S+ )*import (\w+ )?\K\w+"#, "\(repositoryRoot)/\(entry.path)",
      ])
      return Target(
        name: entry.name, path: entry.path,
        dependencies: Set(entry.dependencies.flatMap(\.values).compactMap { $0.first ?? nil }),
        imports: Set(found.text.split(separator: "\n").map(String.init)).intersection(entries.map(\.name)))
    }
  }
}
