import EnclaveSystem
import FoundationEssentials
import Testing

/// The PATH, with the programs of this build first.
package let builtSearchPath: String = "\(buildDirectory):\(Environment.value("PATH") ?? ChildProcess.defaultSearchPath)"

/// The command line that runs a script and stops at its first failure.
package func strictShell(_ script: String) -> [String] { ["bash", "-euo", "pipefail", "-c", script] }

/// A place where a test runs scripts as a user would.
package protocol ShellBench {
  func sh(_ script: String) throws -> RunResult
}

extension ShellBench {
  /// Requires success, and gives standard output.
  @discardableResult
  package func ok(_ script: String, sourceLocation: SourceLocation = #_sourceLocation) throws -> String {
    let result = try sh(script)
    try #require(result.status == 0, "\(script)\n\(result.text)\n\(result.errors)", sourceLocation: sourceLocation)
    return result.text
  }

  /// Expects this status, these words on standard error, and nothing on standard output.
  package func refuses(
    _ script: String, _ status: Int32, _ words: String..., sourceLocation: SourceLocation = #_sourceLocation
  ) throws {
    let result = try sh(script)
    let comment: Comment = "\(script)\n\(result.errors)"
    #expect(result.status == status, comment, sourceLocation: sourceLocation)
    #expect(result.output.isEmpty, comment, sourceLocation: sourceLocation)
    #expect(words.allSatisfy { result.errors.contains($0) }, comment, sourceLocation: sourceLocation)
  }
}
