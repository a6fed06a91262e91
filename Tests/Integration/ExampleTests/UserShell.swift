import EnclaveTestSupport
import FoundationEssentials

/// A shell as a reader has it: `enclave` on the PATH, and a folder of its own in which `Examples` is at hand.
struct UserShell {
  /// The folder of this target's scripts.
  static let scripts = "\(repositoryRoot)/Tests/Integration/ExampleTests/scripts"

  let folder: Scratch
  private let environment: [String: String]

  init(environment: [String: String] = [:]) throws {
    folder = try Scratch()
    try FileManager.default.createSymbolicLink(
      atPath: folder.file("Examples"), withDestinationPath: "\(repositoryRoot)/Examples")
    let own = ["PATH": builtSearchPath, "HOME": folder.path, "XDG_RUNTIME_DIR": folder.path]
    self.environment = own.merging(environment) { $1 }
  }

  @discardableResult
  func callAsFunction(_ script: String) throws -> RunResult {
    try run(strictShell(script), environment: environment, directory: folder.path)
  }

  /// Starts a script that runs until the result is released.
  func start(_ script: String) throws -> RunningProgram {
    try RunningProgram(strictShell(script), environment: environment, directory: folder.path)
  }
}
