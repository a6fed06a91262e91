import EnclaveSimulator
import EnclaveSystem
import EnclaveTestSupport
import EnclaveThrowaway
import Foundation
import TPMEnclave

/// A swtpm behind a pseudo-terminal: a character device that the `device:` TCTI can open.
final class PseudoDevice {
  let scratch: Scratch
  /// A link to the device. A name that starts with `tpmrm` makes it pass for the kernel's resource manager.
  let path: String
  private let terminal: FileDescriptor
  private let process: TetheredProcess
  private let state: TemporaryFolder

  init(named name: String) throws {
    (scratch, state) = (try Scratch(), try TemporaryFolder())
    var (primary, secondary, settings): (Int32, Int32, termios) = (0, 0, termios())
    cfmakeraw(&settings)
    try systemCall("open a pseudo-terminal") { openpty(&primary, &secondary, nil, &settings, nil) }
    let back = FileDescriptor(rawValue: primary, name: "the TPM's end")
    defer { back.close() }
    // Held open, since swtpm would take the last close for the end.
    terminal = FileDescriptor(rawValue: secondary, name: "the device")
    path = scratch.file(name)
    try FileManager.default.createSymbolicLink(
      atPath: path,
      withDestinationPath: FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/\(secondary)"))
    let swtpm = """
      exec swtpm chardev --tpm2 --fd 5 --tpmstate dir=. --ctrl type=unixio,path=control \
        --flags not-need-init,startup-clear 5<&2 2> log
      """
    process = try TetheredProcess(["sh", "-c", swtpm], in: state, log: back)
    // The TCTI gives a device one second to answer, which a start on a busy machine may exceed.
    _ = try eventually { try control("-c").status == 0 }
  }

  deinit {
    terminal.close()
    _ = try? unlink(lockPath)
  }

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
    try run(["swtpm_ioctl", "--unix", "control", flag], directory: state.path)
  }
}
