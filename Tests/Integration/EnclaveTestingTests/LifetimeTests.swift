import EnclaveCrypto
import EnclaveSimulator
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveThrowaway
import Foundation
import Testing

/// Starts a TPM, says where, and sends `signal` to this process's group. For exit tests alone.
private func startAndDie(by signal: Int32, frozen: Bool = false) throws {
  setsid()
  let tpm = try SoftwareTPM()
  try #require(try processes(in: tpm.simulator.directory).isEmpty == false)
  if frozen { tpm.freeze() }
  try FileDescriptor.standardOutput.write(Data("\n\(tpm.simulator.directory)".utf8))
  var all = sigset_t()
  sigfillset(&all)
  pthread_sigmask(SIG_UNBLOCK, &all, nil)
  Glibc.signal(signal, SIG_DFL)
  withExtendedLifetime(tpm) {
    kill(0, signal)
    pause()
  }
}

struct LifetimeTests {
  func expectNothingLeft(after result: ExitTest.Result?) throws {
    let output = String(decoding: try #require(result).standardOutputContent, as: UTF8.self)
    let directory = String(try #require(output.split(separator: "\n").last))
    #expect(directory.contains("/enclave-"))
    #expect(try eventually { try !exists(directory) && processes(in: directory).isEmpty })
  }

  @Test func nothingOutlivesAKilledProcess() async throws {
    let result = await #expect(processExitsWith: .signal(SIGKILL), observing: [\.standardOutputContent]) {
      try startAndDie(by: SIGKILL)
    }
    try expectNothingLeft(after: result)
  }

  @Test func notEvenAFrozenTPM() async throws {
    let result = await #expect(processExitsWith: .signal(SIGKILL), observing: [\.standardOutputContent]) {
      try startAndDie(by: SIGKILL, frozen: true)
    }
    try expectNothingLeft(after: result)
  }

  @Test func nothingOutlivesControlC() async throws {
    let result = await #expect(processExitsWith: .signal(SIGINT), observing: [\.standardOutputContent]) {
      try startAndDie(by: SIGINT)
    }
    try expectNothingLeft(after: result)
  }

  @Test func nothingOutlivesTheLastReference() throws {
    func useAndDrop() throws -> String {
      let tpm = try SoftwareTPM()
      try tpm.cutPower()
      tpm.freeze()
      return tpm.simulator.directory
    }
    let directory = try useAndDrop()
    #expect(!exists(directory))
    #expect(try eventually { try processes(in: directory).isEmpty })
  }

  @Test func aTPMOutlivesTheThreadThatStartedIt() throws {
    let tpm = try #require(race(1) { _ in try SoftwareTPM() }.first).get()
    try tpm.reboot()
    #expect(try tpm.probe.field("reset_count", "tpm2_readclock") == "2")
  }

  @Test func anAwkwardTemporaryFolderIsPassedOver() async {
    await #expect(processExitsWith: .success) {
      let scratch = try Scratch()
      let base = scratch.file("a, b=" + String(repeating: "c", count: 120))
      try Files.createDirectory(base)
      setenv("TMPDIR", base, 1)
      let tpm = try SoftwareTPM()
      #expect(try tpm.probe.wrongGuesses() == "0x0")
      #expect(try Files.list(base) == [])
    }
  }

  @Test func aMissingOrBrokenProgramIsExplained() async {
    await #expect(processExitsWith: .success) {
      let scratch = try Scratch()
      setenv("PATH", scratch.path, 1)
      let home = HomeSimulator(directory: scratch.file("simulator"))
      expectError(.unavailable, "apt install swtpm)") { try SoftwareTPM() }
      expectError(.unavailable, "apt install swtpm)") { try home.start(timeout: .seconds(60)) }
      expectError(.unavailable, "apt install swtpm-tools") { try SoftwareTPM(endorsementCertificate: true) }
      for name in ["swtpm", "swtpm_setup"] {
        try scratch.write(name, "#!/bin/sh\necho \(name) broke >&2; exit 1", mode: 0o700)
      }
      expectError(.unavailable, "swtpm broke") { try SoftwareTPM() }
      expectError(.unavailable, "swtpm broke") { try home.start(timeout: .seconds(60)) }
      expectError(.unavailable, "swtpm_setup broke") { try SoftwareTPM(endorsementCertificate: true) }
    }
  }
}
