import EnclaveCrypto
import EnclaveSimulator
import EnclaveSystem
import EnclaveTestSupport
import Foundation
import Testing

/// A home's simulator that is killed when the test ends, whatever state the test left it in.
private final class SimulatorHome: Sendable {
  let scratch: Scratch
  let simulator: HomeSimulator

  init(_ name: String = "simulator") throws {
    scratch = try Scratch()
    simulator = HomeSimulator(directory: scratch.file(name))
  }

  deinit { try? crash() }

  func file(_ name: String) -> String { "\(simulator.directory)/\(name)" }

  @discardableResult
  func start() throws -> Probe { Probe(tcti: try simulator.start(timeout: .seconds(60))) }

  func running() throws -> [pid_t] { try processes(in: simulator.directory) }

  func crash() throws {
    for process in try running() {
      kill(process, SIGKILL)
      #expect(eventually { processState(process) == nil })
    }
  }
}

struct HomeSimulatorTests {
  @Test(arguments: [
    "simulator", "a home, with=all: 'sorts' of $thïngs", String(repeating: "long/", count: 100) + "end",
  ])
  func keepsItsStateUnderAnyPath(name: String) throws {
    let home = try SimulatorHome(name)
    #expect(try !home.simulator.stop() && !exists(home.simulator.directory))
    let probe = try home.start()
    let identity = try probe.identity()
    let first = try home.running()
    #expect(try home.start().tcti == probe.tcti && home.running() == first && first.count == 1)
    #expect(try home.simulator.stop())
    #expect(try eventually { try home.running().isEmpty })
    #expect(try !home.simulator.stop())
    #expect(try home.start().identity() == identity)
    #expect(try home.simulator.stop())
    #expect(try !Files.exists(String(probe.tcti.dropFirst("swtpm:path=".count))))
  }

  @Test func racersShareOneProcess() throws {
    let home = try SimulatorHome()
    let addresses = try race(32) { _ in try home.start().tcti }.map { try $0.get() }
    #expect(try Set(addresses).count == 1 && home.running().count == 1)
    #expect(try race(8) { _ in try home.simulator.stop() }.filter { try $0.get() }.count == 1)
  }

  @Test func stoppingIsOrderlyAndACrashIsSurvived() throws {
    let home = try SimulatorHome()
    let identity = try home.start().identity()
    try home.start().defineGuardedIndex()
    kill(try #require(home.running().first), SIGSTOP)
    #expect(try home.simulator.stop())
    #expect(try home.start().wrongGuesses() == "0x0")
    #expect(try home.start().guess("right"))
    try home.crash()
    #expect(try exists(home.file("tpm")) && !home.simulator.stop())
    #expect(try home.start().wrongGuesses() == "0x1")
    #expect(try home.start().identity() == identity)
  }

  @Test func aProcessThatLostItsSocketIsReplaced() throws {
    let home = try SimulatorHome()
    let identity = try home.start().identity()
    unlink(home.file("tpm"))
    #expect(try home.start().identity() == identity)
    unlink(home.file("tpm.ctrl"))
    #expect(try home.simulator.stop())
    #expect(try eventually { try home.running().isEmpty })
  }

  @Test func aProcessLeftStartingByAnotherCallerIsNotDoubled() async {
    await #expect(processExitsWith: .success) {
      let home = try SimulatorHome()
      let script = try Files.read(partPath("gated-swtpm.sh"), limit: 1 << 20)
      try home.scratch.write("bin/swtpm", script, mode: 0o700)
      try FileManager.default.createSymbolicLink(
        atPath: home.scratch.file("bin/real"), withDestinationPath: ChildProcess.find("swtpm"))
      setenv("PATH", home.scratch.file("bin") + ":" + ChildProcess.defaultSearchPath, 1)
      for _ in 0..<2 { expectError(.timedOut, "simulator") { try home.simulator.start(timeout: .milliseconds(100)) } }
      try home.scratch.write("gate", "")
      #expect(eventually { exists(home.file("tpm2-00.permall")) })
      #expect(try home.start().wrongGuesses() == "0x0")
      #expect(try Files.read(home.file("launches"), limit: 9).count == 1)
    }
  }

  @Test func aLostOrDamagedStateIsNeverReplaced() throws {
    let home = try SimulatorHome()
    let identity = try home.start().identity()
    #expect(try home.simulator.stop())
    let path = home.file("tpm2-00.permall")
    let state = try Files.read(path, limit: 1 << 20)
    for damaged in [Data(), state.prefix(500)] {
      try Files.write(damaged, to: path, mode: 0o600, replacing: true)
      expectError(.unavailable, "restore it from a backup") { try home.start() }
      #expect(try Files.read(path, limit: 1 << 20) == damaged)
    }
    try Files.remove(path)
    expectError(.unavailable, "state is missing") { try home.start() }
    #expect(!exists(path))
    try Files.write(state, to: path, mode: 0o600, replacing: false)
    #expect(try home.start().identity() == identity)
  }

  @Test func inheritsNothingAndIgnoresTheRuntimeFolder() async {
    await #expect(processExitsWith: .success) {
      let home = try SimulatorHome("a,b")
      let (reader, writer) = try FileDescriptor.pipe()
      _ = fcntl(writer.rawValue, F_SETFD, 0)
      setenv("XDG_RUNTIME_DIR", home.scratch.path, 1)
      setenv("API_TOKEN", "secret", 1)
      let tcti = try home.start().tcti
      writer.close()
      #expect(reader.isReadyToRead)
      let process = try #require(home.running().first)
      for number in 0...2 {
        let target = try FileManager.default.destinationOfSymbolicLink(atPath: "/proc/\(process)/fd/\(number)")
        #expect(["/dev/null", home.file("log")].contains(target))
      }
      #expect(try Files.read("/proc/\(process)/environ", limit: 1 << 20).range(of: Data("API_TOKEN".utf8)) == nil)
      #expect(getsid(process) != getsid(0))
      unsetenv("XDG_RUNTIME_DIR")
      #expect(try home.start().tcti == tcti && home.running() == [process])
      #expect(try home.simulator.stop())
    }
  }
}
