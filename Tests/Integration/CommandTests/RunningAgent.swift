import EnclaveSystem
import EnclaveTestSupport
import Testing

/// `enclave ssh-agent`, listening at `agent.sock` in a workbench's folder and logging to `agent.log`.
struct RunningAgent {
  let bench: Workbench
  let program: RunningProgram
  var socket: String { bench.folder.file("agent.sock") }

  init(_ bench: Workbench) throws {
    self.bench = bench
    program = try bench.start("exec enclave ssh-agent --socket agent.sock 2> agent.log")
    try #require(eventually { (try? UnixSocket.connect(to: socket)) != nil })
  }

  func log() throws -> String { try bench.folder.text("agent.log") }
}
