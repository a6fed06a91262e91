import EnclaveSystem
import EnclaveTestSupport
import Glibc
import Testing

struct SimulatorTests {

  @Test func execKeepsItsOwnFailuresApart() throws {
    let bench = try Workbench()
    try bench.refuses("enclave simulator exec sh -c 'exit 3'", 3)
    try bench.refuses("enclave simulator exec sh -c 'kill -PIPE $$'", 128 + SIGPIPE)
    try bench.refuses("enclave simulator exec", 125, "CMD")
    try bench.refuses("enclave simulator exec --bogus -- true", 125, "--bogus")
    try bench.refuses("PATH=$PWD '\(enclaveProgram)' simulator exec /bin/true", 125, "swtpm")
    try bench.refuses("enclave simulator exec ./message", 126, "permission denied")
    try bench.refuses("enclave simulator exec no-such-program", 127, "no-such-program")
  }

  @Test(arguments: [SIGTERM, SIGINT, SIGHUP]) func execPassesSignalsOn(number: Int32) throws {
    let bench = try Workbench()
    let program = try bench.start(
      "exec enclave simulator exec sh -c 'trap \"exit 42\" \(number); echo $ENCLAVE_HOME; while :; do sleep 0.05; done'"
    )
    let home = try #require(try program.readLine())
    program.process.signal(number)
    #expect(try program.finish().status == 42)
    #expect(try !Files.exists(home))
  }

  @Test func execKeepsWhatItsCallerIgnored() throws {
    let bench = try Workbench()
    #expect(
      try bench.ok("nohup enclave simulator exec sh -c 'kill -HUP $PPID $$; enclave key list; echo on'") == "on\n")
    try bench.refuses("enclave simulator exec sh -c 'kill -HUP $$'", 128 + SIGHUP)
    try bench.refuses("ulimit -c 0; nohup enclave simulator exec sh -c 'kill -XFSZ $$'", 128 + SIGXFSZ)
  }
}
