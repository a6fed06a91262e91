import EnclaveSimulator
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveThrowaway
import Foundation
import Testing

/// The command through tpm2-abrmd, on a bus of each test's own. Under with-abrmd-bus, the other suites use one too.
@Suite struct ResourceManagerTests {
  private let scratch: Scratch
  private let simulator: ThrowawaySimulator
  private let bus: RunningProgram
  private var variables: [String: String] = [:]

  init() throws {
    (scratch, simulator) = (try Scratch(), try ThrowawaySimulator(logsBus: true))
    bus = try RunningProgram(
      [
        repositoryRoot + "/Tests/Support/with-abrmd-bus", "sh", "-c",
        #"echo "$PATH"; echo "$LD_LIBRARY_PATH"; echo "$ENCLAVE_ABRMD_BUS"; cat"#,
      ],
      environment: ["TMPDIR": scratch.path])
    for name in ["PATH", "LD_LIBRARY_PATH", "ENCLAVE_ABRMD_BUS"] { variables[name] = try bus.readLine() }
    variables["DBUS_SESSION_BUS_ADDRESS"] = variables["ENCLAVE_ABRMD_BUS"]
  }

  private func start(_ script: String, through manager: ResourceManager) throws -> RunningProgram {
    try RunningProgram(
      ["bash", "-euo", "pipefail", "-c", "PATH=\(buildDirectory):$PATH\n\(script)"], environment: manager.environment,
      directory: scratch.path)
  }

  @Test func processesShareTheTPMWithNoLock() throws {
    let manager = try ResourceManager(for: simulator, variables: variables)
    try start(part("six-at-once.sh"), through: manager).finish().succeeded()
    #expect(!FileManager.default.fileExists(atPath: simulator.directory + "/tpm.lock"))
    withExtendedLifetime(manager) {}
  }

  @Test func aClientWaitsForADaemonThatHasNoConnectionLeft() throws {
    let manager = try ResourceManager(for: simulator, variables: variables, options: ["--max-connections=1"])
    let hold = "import sys, tpm2_pytss; held = tpm2_pytss.ESAPI(sys.argv[1]); print(flush=True); sys.stdin.read()"
    let holder = try RunningProgram([python, "-c", hold, manager.tcti], environment: manager.environment)
    try #require(try holder.readLine() != nil)

    let client = try start("exec enclave key create k 2>&1", through: manager)
    while let line = try client.readLine(), !line.contains("Failed to create connection") {}
    // Stopped, so that it does not run out of patience while the holder leaves.
    client.process.signal(SIGSTOP)
    try holder.finish().succeeded()
    client.process.signal(SIGCONT)
    #expect(try client.finish().status == 0)
    withExtendedLifetime(manager) {}
  }
}
