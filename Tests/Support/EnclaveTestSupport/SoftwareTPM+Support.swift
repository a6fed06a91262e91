import EnclaveSimulator
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTesting
import EnclaveThrowaway
import FoundationEssentials
import Glibc

extension SoftwareTPM {
  /// Runs the `enclave` command on this TPM and home.
  @discardableResult
  package func enclave(_ arguments: String..., input: Data = Data()) throws -> RunResult {
    try enclave(arguments, input: input)
  }

  @discardableResult
  package func enclave(_ arguments: [String], input: Data = Data()) throws -> RunResult {
    try tool([enclaveProgram] + arguments, input: input)
  }

  /// Runs any program with this TPM's variables. tpm2-tools and tpm2-openssl do not take our lock.
  @discardableResult
  package func tool(_ arguments: String..., input: Data = Data()) throws -> RunResult {
    try tool(arguments, input: input)
  }

  @discardableResult
  package func tool(_ arguments: [String], input: Data = Data()) throws -> RunResult {
    try EnclaveTestSupport.run(arguments, input: input, environment: environment)
  }

  /// The handles of the objects and sessions in the TPM.
  ///
  /// tpm2-tools is asked, because our driver's connection would first flush what it found.
  package func leftovers() throws -> [UInt32] {
    try ["transient", "loaded-session", "saved-session"].flatMap(handles)
  }

  /// The handles of a kind that tpm2_getcap knows, such as "persistent". A resource manager would hide some.
  package func handles(_ kind: String) throws -> [UInt32] {
    try tool("tpm2_getcap", "-T", simulator.tcti, "handles-\(kind)").succeeded().text.split(separator: "\n").map {
      try hexNumber($0.dropFirst("- 0x".count))
    }
  }

  /// Stops swtpm with SIGSTOP, so that it takes connections and never answers.
  package func freeze() {
    simulator.signal(SIGSTOP)
    _ = eventually { simulator.processIdentifier.flatMap(processState) ?? "T" == "T" }
  }

  package func thaw() { simulator.signal(SIGCONT) }

  /// Kills swtpm and leaves its socket behind. `cutPower()` brings it back.
  package func kill() { simulator.kill() }
}
