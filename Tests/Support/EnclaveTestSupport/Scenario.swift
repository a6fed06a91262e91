import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc
import Testing

/// A script that is a whole test, and passes if it succeeds: a test target's scenarios/TOPIC/NAME.sh or NAME.py.
package struct Scenario: Sendable, CustomTestStringConvertible {
  /// What a line `# Needs: ...` can ask for. Without it, the scenario is skipped.
  package enum Need: String, Sendable {
    case nothing
    case modernAge = "age 1.3"
    /// It runs in a mount namespace of its own.
    case mounts
    case root
  }

  package let testDescription: String
  private let path: String
  private let text: String

  /// The calling target's scenarios. ENCLAVE_SCENARIO keeps those whose TOPIC/NAME holds its text.
  package static func all(needing need: Need = .nothing, beside caller: String = #filePath) throws -> [Scenario] {
    let folder = Files.parent(of: caller) + "/scenarios"
    let topics = try Files.list(folder).filter { $0 != "parts" }
    let names = try topics.flatMap { topic in try Files.list("\(folder)/\(topic)").map { "\(topic)/\($0)" } }
    return try names.sorted()
      .filter { name in Environment.value("ENCLAVE_SCENARIO").map { name.contains($0) } ?? true }
      .map { try Scenario($0, in: folder) }
      .filter { try $0.need() == need }
  }

  private init(_ name: String, in folder: String) throws {
    testDescription = name
    path = "\(folder)/\(name)"
    text = String(decoding: try Files.read(path, limit: 1 << 20), as: UTF8.self)
  }

  /// The value of the line `# NAME: VALUE`.
  package func setting(_ name: String) -> String? {
    let start = "# \(name): "
    return text.split(separator: "\n").first { $0.hasPrefix(start) }.map { String($0.dropFirst(start.count)) }
  }

  /// A failure is recorded at the line of the script that failed.
  package func run(on bench: Workbench) throws {
    var command = scriptCommand(path, [])
    if try need() == .mounts { command = "unshare -Urm " + command }
    if try need() == .modernAge { command = try ModernAge.script(command) }
    let result = try bench.sh(command)
    let place = SourceLocation(
      fileID: "scenarios/\(testDescription)", filePath: path, line: failedLine(in: result.errors), column: 1)
    #expect(result.status == 0, "\(result.errors)", sourceLocation: place)
  }

  private func need() throws -> Need {
    guard let need = Need(rawValue: setting("Needs") ?? "nothing") else {
      throw EnclaveError(.invalidArgument, "\(path) needs something that Scenario.Need does not list.")
    }
    return need
  }

  /// The last line of this script that library.sh's report or Python's traceback names.
  private func failedLine(in errors: String) -> Int {
    let marker = path + (path.hasSuffix(".py") ? "\", line " : ":")
    return errors.ranges(of: marker).last.flatMap { Int(errors[$0.upperBound...].prefix(while: \.isNumber)) } ?? 1
  }
}

extension Trait where Self == ConditionTrait {
  package static var needsMounts: ConditionTrait {
    .enabled(if: (try? run(["unshare", "-Urm", "true"]).status) == 0, "This user can have no mount namespace.")
  }

  package static var needsRoot: ConditionTrait { .enabled(if: geteuid() == 0, "Only root can act as another user.") }
}

/// The path of a file in the calling target's scenarios/parts, which holds the scripts that are only part of a test.
package func partPath(_ name: String, beside caller: String = #filePath) -> String {
  "\(Files.parent(of: caller))/scenarios/parts/\(name)"
}

/// The line of shell that runs such a script.
package func part(_ name: String, _ arguments: String..., beside caller: String = #filePath) -> String {
  scriptCommand(partPath(name, beside: caller), arguments)
}

private let sharedFolder: String = repositoryRoot + "/Tests/Support/scenarios"

/// The functions that scripts share.
let shellLibrary: String = sharedFolder + "/library.sh"

private func scriptCommand(_ path: String, _ arguments: [String]) -> String {
  let parts = Files.parent(of: Files.parent(of: path)) + "/parts"
  let modules = [sharedFolder, parts] + ["Tests/Support", "Examples/python"].map { "\(repositoryRoot)/\($0)" }
  let interpreter =
    path.hasSuffix(".py")
    ? ["PYTHONPATH=\(modules.joined(separator: ":"))", python, "-B"]
    : ["BASH_ENV=\(shellLibrary)", "bash", "-Eeuo", "pipefail"]
  let words = ["env"] + interpreter + [path] + arguments
  return words.map { "'\($0.replacing("'", with: #"'\''"#))'" }.joined(separator: " ")
}
