import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import Foundation
import Testing

struct ChildProcessTests {
  @Test func reportsStatusesAsAShellDoes() throws {
    #expect(try ChildProcess(["sh", "-c", "exit 7"], descriptors: [:]).wait() == 7)
    let sleeper = try ChildProcess(["sleep", "100"], descriptors: [:])
    #expect(try sleeper.isRunning && sleeper.wait(until: Deadline(after: .milliseconds(5))) == nil)
    sleeper.signal(SIGTERM)
    #expect(try [sleeper.wait(), sleeper.wait()] == [143, 143])
    #expect(!sleeper.isRunning)
  }

  @Test func tellsAMissingProgramFromOneThatCannotRun() throws {
    let scratch = try Scratch()
    let path = try scratch.write("plain", "#!/bin/sh\n")
    expectError(.notFound, "no program named 'sh'") { try ChildProcess(["sh"], environment: ["PATH": scratch.path]) }
    expectError(.notFound, "no program") { try ChildProcess([]) }
    expectError(.inputOutput, "permission denied") { try ChildProcess([path]) }
    expectError(.inputOutput, "permission denied") { try ChildProcess(["plain"], environment: ["PATH": scratch.path]) }
    expectError(.invalidArgument, "NUL") { try ChildProcess(["true", "a\0b"]) }
  }

  @Test func aChildHasNoSignalBlockedOrIgnored() async {
    await #expect(processExitsWith: .success) {
      var all = sigset_t()
      sigfillset(&all)
      pthread_sigmask(SIG_BLOCK, &all, nil)
      signal(SIGPIPE, SIG_IGN)
      let lines = try run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]).text.split(separator: "\n")
      // Signals from 32 on are glibc's own.
      #expect(lines.map { UInt64($0.suffix(16), radix: 16).map { $0 & 0x7FFF_FFFF } } == [0, 0])
    }
  }

  @Test(arguments: [false, true])
  func aChildGetsOnlyTheDescriptorsThatItShould(keepsInherited: Bool) throws {
    let scratch = try Scratch()
    let output = try FileDescriptor.open(scratch.file("out"), flags: O_WRONLY | O_CREAT)
    let stray = FileDescriptor(rawValue: fcntl(output.rawValue, F_DUPFD, 100), name: "stray")
    defer { for file in [output, stray] { file.close() } }
    let script = "for n in 0 2 4 5 \(stray.rawValue); do readlink /proc/$$/fd/$n || echo closed; done; pwd -P"
    try ChildProcess(
      ["sh", "-c", script], descriptors: [1: output, 5: output], keepsInheritedDescriptors: keepsInherited,
      directory: "/"
    ).wait()
    let seen = try scratch.text("out").split(separator: "\n").map { $0.hasSuffix("/out") ? "out" : String($0) }
    #expect(seen.prefix(2) == ["/dev/null", "/dev/null"])
    #expect(keepsInherited || seen[2] == "closed")
    #expect(seen.suffix(3) == ["out", keepsInherited ? "out" : "closed", "/"])
  }

  @Test func childrenKeepTheUsersLogSettingAndNotOurs() async {
    await #expect(processExitsWith: .success) {
      setenv("EMPTY", "", 1)
      setenv("PAIR", "a=b", 1)
      setenv("TSS2_LOG", Environment.quietTSSLog, 1)
      #expect(Environment.value("EMPTY") == nil)
      #expect(["EMPTY", "PAIR", "TSS2_LOG"].map { Environment.forChildren[$0] } == ["", "a=b", nil])
      setenv("TSS2_LOG", "all+none", 1)
      #expect(Environment.forChildren["TSS2_LOG"] == "all+none")
    }
  }

  @Test func aTemporaryFolderGoesWithItsOwner() throws {
    let base = try Scratch()
    try base.write("it's a \"$(name)\"/keep", "")
    do {
      let folder = try TemporaryFolder(in: base.file("it's a \"$(name)\""))
      #expect(permissions(folder.path) == 0o700)
      try Files.createDirectory(folder.path + "/a/b")
      symlink(base.path, folder.path + "/link")
      chmod(folder.path + "/a", 0)
    }
    #expect(try Files.list(base.file("it's a \"$(name)\"")) == ["keep"])
  }

  @Test func theTestRunnerEndsAHangAndPassesLargeInput() throws {
    expectError(.timedOut, "hung") { try run(["sleep", "100"], timeout: .milliseconds(50)) }
    #expect(try run(["cat"], input: Data(count: 3 << 20)).output == Data(count: 3 << 20))
    #expect(try run(["true"], input: Data(count: 3 << 20)).status == 0)
  }

  @Test func aChildThatOutlivesItsObjectLeavesNoZombie() throws {
    let (reader, writer) = try FileDescriptor.pipe()
    let identifier = try ChildProcess(["cat"], descriptors: [0: reader]).identifier
    for end in [reader, writer] { end.close() }
    #expect(eventually { kill(identifier, 0) != 0 })
  }
}
