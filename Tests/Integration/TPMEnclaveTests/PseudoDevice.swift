import EnclaveSimulator
import EnclaveSystem
import EnclaveTestSupport
import EnclaveThrowaway
import Foundation
import TPMEnclave
import Testing

/// A swtpm behind a pseudo-terminal: a character device that the `device:` TCTI can open.
final class PseudoDevice {
  let scratch: Scratch
  /// A link to the device. A name that starts with `tpmrm` makes it pass for the kernel's resource manager.
  let path: String
  private let process: TetheredProcess
  private let state: TemporaryFolder

  init(named name: String) throws {
    (scratch, state) = (try Scratch(), try TemporaryFolder())
    path = scratch.file(name)
    let log = try FileDescriptor.open(state.path + "/log", flags: O_WRONLY | O_CREAT)
    defer { log.close() }
    process = try TetheredProcess(
      [repositoryRoot + "/Tests/Support/with-swtpm", "--device", path], in: state, log: log)
    // The TCTI gives a device one second to answer, which a start on a busy machine may exceed.
    try #require(try eventually { try control("-c").status == 0 })
  }

  deinit { _ = try? unlink(lockPath) }

  var tcti: String { "device:" + path }

  var lockPath: String {
    get throws { "/dev/shm/enclave-tpm-\(try HashAlgorithm.sha256.hash(Data(tcti.utf8)).prefix(12).hex).lock" }
  }

  /// Runs a script that finds `enclave` and this TPM. The device would become the controlling terminal of a session's
  /// leader that opened it, so the shell is kept from turning into its last command.
  @discardableResult
  func shell(_ script: String) throws -> RunResult {
    try run(
      ["bash", "-euo", "pipefail", "-c", "PATH=\(buildDirectory):$PATH\n\(script)\nexit"],
      environment: [
        "ENCLAVE_TPM": tcti, "TPM2TOOLS_TCTI": tcti, "ENCLAVE_HOME": scratch.file("home"),
        "ENCLAVE_RUNTIME_DIR": scratch.file("run"),
      ], directory: scratch.path)
  }

  /// Restarts the TPM, and leaves the tokens where they are.
  func hibernate() throws {
    try shell("tpm2_shutdown -c").succeeded()
    try control("-i").succeeded()
    try shell("tpm2_startup -c").succeeded()
  }

  private func control(_ flag: String) throws -> RunResult {
    try run(["swtpm_ioctl", "--unix", "tpm.ctrl", flag], directory: state.path)
  }
}
