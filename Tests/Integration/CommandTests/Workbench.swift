import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

/// A user's shell: a TPM of its own, a folder that holds the file `message`, and the built command on the PATH.
struct Workbench: ShellBench {
  static let peer = "\(EnclaveTestSupport.python) -B '\(repositoryRoot)/Examples/python/enclave_peer.py'"

  let tpm: SoftwareTPM
  let folder: Scratch

  /// Each key comes with its public half in NAME.pub.
  init(keys: String...) throws {
    tpm = try SoftwareTPM()
    folder = try Scratch()
    try folder.write("message", "hello\n")
    for key in keys { try ok("enclave key create \(key); enclave key public \(key) -o \(key).pub") }
  }

  var environment: [String: String] {
    tpm.environment.merging(["PATH": builtSearchPath, "TERM": "xterm", "LC_ALL": "C.UTF-8"]) { $1 }
  }

  func start(_ script: String) throws -> RunningProgram {
    try RunningProgram(strictShell(script), environment: environment, directory: folder.path)
  }

  func sh(_ script: String) throws -> RunResult { try start(script).finish() }

  /// Runs Python with pyca/cryptography's usual names imported.
  @discardableResult
  func python(_ source: String, sourceLocation: SourceLocation = #_sourceLocation) throws -> String {
    let imports = """
      import base64, json, subprocess, sys
      from pathlib import Path
      from cryptography.hazmat.primitives import hashes, serialization
      from cryptography.hazmat.primitives.asymmetric import ec, utils
      sys.path.insert(0, "\(repositoryRoot)/Examples/python")
      def enclave(*arguments, input=b""):
          return subprocess.run(["enclave", *arguments], input=input, stdout=subprocess.PIPE, check=True).stdout

      """
    try folder.write("script.py", imports + source)
    return try ok("\(EnclaveTestSupport.python) -B script.py", sourceLocation: sourceLocation)
  }

  func keyFile(_ name: String) throws -> String { try tpm.enclave.keys.path(of: name) }
}
