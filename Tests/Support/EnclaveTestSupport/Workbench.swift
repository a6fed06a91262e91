import EnclaveSystem
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

/// The PATH, with the programs of this build first.
package let builtSearchPath: String = "\(buildDirectory):\(Environment.value("PATH") ?? ChildProcess.defaultSearchPath)"

/// The command line that runs a script and stops at its first failure.
package func strictShell(_ script: String) -> [String] { ["bash", "-euo", "pipefail", "-c", script] }

/// A user's shell: a TPM, a folder that holds the file `message`, the built programs on the PATH, and the functions of
/// Tests/Support/scenarios/library.sh.
package struct Workbench: Sendable {
  package let tpm: SoftwareTPM
  package let folder: Scratch
  private let home: String

  /// On a new TPM. Each key comes with its public half in NAME.pub.
  package init(keys: String...) throws {
    tpm = try SoftwareTPM()
    folder = try Scratch()
    home = tpm.home
    try folder.write("message", "hello\n")
    if !keys.isEmpty { try ok("keys " + keys.joined(separator: " ")) }
  }

  /// On a TPM that others may share, and so with a home of its own: `home`, in the folder.
  package init(sharing tpm: SoftwareTPM, message: String) throws {
    self.tpm = tpm
    folder = try Scratch()
    home = folder.file("home")
    try folder.write("message", message)
  }

  package var environment: [String: String] {
    let own = ["PATH": builtSearchPath, "TERM": "xterm", "LC_ALL": "C.UTF-8", "ENCLAVE_HOME": home]
    return tpm.environment.merging(own) { $1 }
  }

  package func keyFile(_ name: String) throws -> String { "\(home)/keys/\(name).pem" }

  package func start(_ script: String) throws -> RunningProgram {
    try RunningProgram(
      strictShell(script), environment: environment.merging(["BASH_ENV": shellLibrary]) { $1 }, directory: folder.path)
  }

  package func sh(_ script: String) throws -> RunResult { try start(script).finish() }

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

  /// What `jq` makes of a command's report, on one line.
  package func report(_ command: String, _ filter: String = ".", sourceLocation: SourceLocation = #_sourceLocation)
    throws -> String
  {
    try ok("\(command) --json | jq -cj '\(filter)'", sourceLocation: sourceLocation)
  }
}
