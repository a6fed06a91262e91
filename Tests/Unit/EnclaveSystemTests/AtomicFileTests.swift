import EnclaveCrypto
import EnclaveTestSupport
import Foundation
import Testing

@testable import EnclaveSystem

/// Tests that take `unnamed` cover file systems with O_TMPFILE and those without.
struct AtomicFileTests {
  static let canMount: Bool = (try? run(["unshare", "-Urm", "true"]).status) == 0

  let scratch: Scratch
  let new = Data("new".utf8)

  init() throws { scratch = try Scratch() }

  func draft(_ path: String, replacing: Bool, unnamed: Bool = true) throws -> AtomicFile {
    try AtomicFile(path: path, mode: 0o600, replacing: replacing, acceptsStreams: true, prefersUnnamed: unnamed)
  }

  @Test(arguments: [true, false])
  func nothingChangesBeforeTheCommit(unnamed: Bool) throws {
    let path = try scratch.write("f", "old", mode: 0o644)
    do {
      try draft(path, replacing: true, unnamed: unnamed).write(new)
    }
    #expect(try Files.list(scratch.path) == ["f"])
    let file = try draft(path, replacing: true, unnamed: unnamed)
    try file.write(new)
    #expect(try scratch.text("f") == "old")
    try file.commit()
    #expect(try scratch.text("f") == "new")
    #expect(permissions(path) == 0o600)
    #expect(try Files.list(scratch.path) == ["f"])
    expectError(.internalError, "finished") { try file.write(new) }
  }

  @Test func theNextOutputRemovesOnlyAbandonedDrafts() throws {
    let live = try draft(scratch.path + "/live", replacing: false, unnamed: false)
    let abandoned = try scratch.write(".enclave-2000000000000.tmp", "plaintext")
    try scratch.write(".enclave-notes.tmp", "someone's own")
    for name in try Files.list(scratch.path) {
      #expect(utimes("\(scratch.path)/\(name)", [timeval(), timeval()]) == 0)
    }
    try scratch.write(".enclave-3000000000000.tmp", "just written, on another machine")
    try draft(scratch.path + "/next", replacing: false, unnamed: false).commit()
    #expect(try !Files.exists(abandoned))
    try live.commit()
    #expect(try Files.list(scratch.path) == [".enclave-3000000000000.tmp", ".enclave-notes.tmp", "live", "next"])
  }

  @Test func aReplacedFileBecomesNoMoreReadable() throws {
    let path = try scratch.write("f", "old", mode: 0o600)
    try Files.write(new, to: path, mode: 0o666, replacing: true)
    #expect(permissions(path) == 0o600)
  }

  @Test(arguments: [true, false])
  func aFileThatAppearsMeanwhileIsKept(unnamed: Bool) throws {
    let file = try draft(scratch.file("f"), replacing: false, unnamed: unnamed)
    try file.write(new)
    try scratch.write("f", "theirs")
    expectError(.alreadyExists, "f already exists") { try file.commit() }
    #expect(try scratch.text("f") == "theirs")
    #expect(try Files.list(scratch.path) == ["f"])
  }

  @Test func oneOfManyRacersCreatesTheFile() throws {
    let path = scratch.file("f")
    let results = race(32) { index in
      try Files.write(Data("\(index)".utf8), to: path, mode: 0o600, replacing: false)
      return "\(index)"
    }
    #expect(try results.compactMap { try? $0.get() } == [scratch.text("f")])
    for case .failure(let error) in results { #expect((error as? EnclaveError)?.code == .alreadyExists) }
  }

  @Test func readersNeverSeeAPartOfAFile() throws {
    let path = try scratch.write("f", Data(count: 100_000))
    let results = race(4) { index in
      for _ in 0..<10 {
        try Files.write(Data(repeating: UInt8(index), count: 100_000), to: path, mode: 0o600, replacing: true)
        let seen = try Files.read(path, limit: 100_000)
        guard seen == Data(repeating: seen.first ?? 0, count: 100_000) else { return false }
      }
      return true
    }
    #expect(try results.allSatisfy { try $0.get() })
    #expect(try Files.list(scratch.path) == ["f"])
  }

  @Test func linksStayAndTheirTargetIsReplaced() throws {
    try scratch.write("elsewhere/real", "old")
    symlink("real", scratch.file("elsewhere/hop"))
    symlink("elsewhere/hop", scratch.file("link"))
    symlink("unmounted", scratch.file("dangling"))
    for name in ["link", "dangling"] {
      expectError(.alreadyExists, name) { try draft(scratch.file(name), replacing: false) }
    }
    try Files.write(new, to: scratch.file("link"), mode: 0o600, replacing: true)
    #expect(try scratch.text("elsewhere/real") == "new")
    #expect(Files.target(ofLink: scratch.file("link")) == scratch.file("elsewhere/hop"))
  }

  @Test func aPipeIsWrittenToButNeverTakenForStorage() throws {
    let path = scratch.file("fifo")
    mkfifo(path, 0o600)
    expectError(.alreadyExists, "fifo") { try Files.write(new, to: path, mode: 0o600, replacing: false) }
    expectError(.inputOutput, "not a regular file") { try Files.write(new, to: path, mode: 0o600, replacing: true) }
    let reader = try RunningProgram(["cat", path])
    do {
      let file = try draft(path, replacing: false)
      try file.write(new)
      try file.commit()
    }
    #expect(try reader.finish().text == "new")
    #expect(try run(["test", "-p", path]).status == 0)
  }

  @Test func aRedirectedDescriptorIsAppendedTo() throws {
    let log = try FileDescriptor.open(scratch.write("log", "old "), flags: O_WRONLY | O_APPEND)
    defer { log.close() }
    expectError(.inputOutput, "was not passed") { try draft("/dev/fd/\(log.rawValue)", replacing: false) }
    try #require(fcntl(log.rawValue, F_SETFD, 0) == 0)
    let file = try draft("/dev/fd/\(log.rawValue)", replacing: false)
    try file.write(new)
    try file.commit()
    #expect(try scratch.text("log") == "old new")
  }

  @Test func anImpossiblePathFailsBeforeAnyWork() throws {
    expectError(.inputOutput, "it is a folder") { try draft(scratch.path, replacing: true) }
    expectError(.inputOutput, "it is a folder") { try draft(scratch.file("absent/"), replacing: true) }
    expectError(.inputOutput, "its folder exists") { try draft(scratch.file("absent/f"), replacing: true) }
  }

  @Test func aFullDeviceIsReported() throws {
    expectError(.inputOutput, "no space left on device. Free") { try draft("/dev/full", replacing: false).write(new) }
  }

  @Test(.enabled(if: canMount, "This machine allows no private mounts"), arguments: [true, false])
  func aFullDiskLeavesTheOldFile(unnamed: Bool) throws {
    let script = "mount -t tmpfs -o size=64k none \"$0\" && printf old > \"$0/f\" && echo ready && read -r _"
    let holder = try RunningProgram(["unshare", "-Urm", "sh", "-c", script, scratch.path])
    try #require(try holder.readLine() == "ready")
    let disk = "/proc/\(holder.process.identifier)/root\(scratch.path)"
    let file = try draft(disk + "/f", replacing: true, unnamed: unnamed)
    expectError(.inputOutput, "no space left on device. Free") { try file.write(Data(count: 1 << 20)) }
    expectError(.internalError, "finished") { try file.commit() }
    #expect(try Files.read(disk + "/f", limit: 9) == Data("old".utf8))
    #expect(try Files.list(disk) == ["f"])
    try holder.finish()
  }

  @Test func aSizeLimitLeavesTheOldFile() async {
    await #expect(processExitsWith: .success) {
      let scratch = try Scratch()
      let path = try scratch.write("f", "old")
      signal(SIGXFSZ, SIG_IGN)
      var limit = rlimit(rlim_cur: 1 << 20, rlim_max: 1 << 20)
      setrlimit(__rlimit_resource_t(RLIMIT_FSIZE.rawValue), &limit)
      expectError(.inputOutput, "ulimit -f") {
        try Files.write(Data(count: 2 << 20), to: path, mode: 0o600, replacing: true)
      }
      #expect(try scratch.text("f") == "old")
      #expect(try Files.list(scratch.path) == ["f"])
    }
  }

  @Test func aDraftHasNoNameForACrashToLeave() throws {
    let file = try draft(scratch.file("f"), replacing: false)
    try file.write(new)
    #expect(try Files.list(scratch.path) == [])
    try file.commit()
    #expect(try Files.list(scratch.path) == ["f"])
  }
}
