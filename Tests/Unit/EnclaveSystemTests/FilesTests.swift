import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import Foundation
import Testing

struct FilesTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test func readsUpToTheLimitAndNoFurther() throws {
    let path = try scratch.write("f", Data(repeating: 7, count: 200_000))
    #expect(try Files.read(path, limit: 200_000) == Data(repeating: 7, count: 200_000))
    expectError(.inputTooLarge, "199999 bytes") { try Files.read(path, limit: 199_999) }
    expectError(.inputTooLarge, "1 MiB") { try Files.read("/dev/zero", limit: 1 << 20) }
  }

  @Test func refusesAHugeFileWithoutReadingIt() throws {
    let path = try scratch.write("sparse", "")
    #expect(truncate(path, 1 << 32) == 0)
    let file = try FileDescriptor.open(path)
    defer { file.close() }
    expectError(.inputTooLarge, "256 MiB. Use a wallet.") {
      try file.readToEnd(limit: 256 << 20, hint: "Use a wallet.")
    }
    #expect(lseek(file.rawValue, 0, SEEK_CUR) == 0)
  }

  @Test func onlyADefiniteAbsenceIsNotFound() throws {
    try scratch.write("file", "x")
    symlink("unmounted", scratch.file("dangling"))
    symlink("loop", scratch.file("loop"))
    expectError(.notFound, "a/b") { try Files.read(scratch.file("a/b"), limit: 9) }
    expectError(.notFound, "absent") { try Files.list(scratch.file("absent")) }
    expectError(.notFound, "absent") { try Files.remove(scratch.file("absent")) }
    expectError(.inputOutput, "it is a folder. Name a file") { try Files.read(scratch.path, limit: 9) }
    expectError(.inputOutput, "should be a folder") { try Files.read(scratch.file("file/x"), limit: 9) }
    expectError(.inputOutput, "back to itself") { try Files.read(scratch.file("loop"), limit: 9) }
    expectError(.inputOutput, "shorter") { try Files.read(scratch.file(String(repeating: "n", count: 300)), limit: 9) }
    for path in ["dangling", "dangling/keys/a.pem"].map(scratch.file) {
      expectError(.inputOutput, "leads nowhere") { try Files.readStored(path, limit: 9) }
      expectError(.inputOutput, "leads nowhere") { try Files.list(path) }
      expectError(.inputOutput, "leads nowhere") { try Files.createDirectory(path) }
    }
    expectError(.inputOutput, "leads nowhere") { try Files.exists(scratch.file("dangling/x")) }
    #expect(try Files.exists(scratch.file("dangling")))
    #expect(try !Files.exists(scratch.file("a/b")))
  }

  @Test func aForbiddenFolderIsNotAnEmptyOne() async {
    await #expect(processExitsWith: .success) {
      dropPrivileges()
      let folder = try TemporaryFolder(in: "/tmp")
      let path = folder.path + "/f"
      chmod(folder.path, 0)
      expectError(.inputOutput, "permission denied. Check the owner") { try Files.read(path, limit: 9) }
      expectError(.inputOutput, "permission denied") { try Files.list(folder.path) }
      expectError(.inputOutput, "permission denied") { try Files.exists(path) }
      expectError(.inputOutput, "permission denied") { try AtomicFile(path: path, mode: 0o600, replacing: true) }
      chmod(folder.path, 0o300)
      try Files.write(Data([1]), to: path, mode: 0o600, replacing: false)
      #expect(try Files.read(path, limit: 9) == Data([1]))
    }
  }

  @Test func refusesEmptyPathsAndThoseWithNUL() throws {
    let real = try scratch.write("real", "x")
    for (path, words) in [("", "empty"), (real + "\0.bak", "NUL")] {
      expectError(.invalidArgument, words) { try Files.read(path, limit: 9) }
      expectError(.invalidArgument, words) { try Files.readSecret(path) }
      expectError(.invalidArgument, words) { try Files.write(Data(), to: path, mode: 0o600, replacing: true) }
      expectError(.invalidArgument, words) { try Files.createDirectory(path) }
      expectError(.invalidArgument, words) { try Files.list(path) }
      expectError(.invalidArgument, words) { try Files.remove(path) }
      expectError(.invalidArgument, words) { try Files.exists(path) }
      expectError(.invalidArgument, words) { try Files.absolute(path) }
    }
    #expect(try scratch.text("real") == "x")
  }

  @Test func messagesHoldNoEscapeSequences() throws {
    for name in ["\u{1B}[2J", "\u{1B}[2J" + String(repeating: "n", count: 300)] {
      let error = try #require(throws: EnclaveError.self) { try Files.read(scratch.file(name), limit: 9) }
      #expect(!error.description.utf8.contains(0x1B))
    }
  }

  @Test func aUsersPipeIsReadAndAPipeInTheStoreIsRefused() throws {
    let path = scratch.file("fifo")
    mkfifo(path, 0o600)
    expectError(.inputOutput, "not a regular file") { try Files.readStored(path, limit: 9) }
    let writer = try RunningProgram(["sh", "-c", "sleep 0.05; printf late > \"$0\"", path])
    #expect(try Files.read(path, limit: 9) == Data("late".utf8))
    #expect(try writer.finish().status == 0)
  }

  @Test(arguments: [
    ("pw", "pw"), ("pw\n", "pw"), ("pw\r\n", "pw"), ("pw\n\n", "pw\n"), ("\u{FEFF}pw\r\n", "pw"), (" p w \n", " p w "),
    ("pw\r", "pw\r"), ("\n", ""), ("", ""), ("p\0w", "p\0w"),
  ])
  func aSecretLosesOneLineEnd(content: String, secret: String) throws {
    #expect(try Files.readSecret(scratch.write("s", content)) == SecretBytes(secret))
  }

  @Test(arguments: [String.Encoding.utf16LittleEndian, .utf16BigEndian])
  func aSecretMayBeUTF16(encoding: String.Encoding) throws {
    let bytes = try #require("\u{FEFF}pä€😀\r\n".data(using: encoding))
    #expect(try Files.readSecret(scratch.write("s", bytes)) == SecretBytes("pä€😀"))
    for cut in [1, 6] {
      expectError(.malformedInput, "not valid UTF-16") { try Files.readSecret(scratch.write("s", bytes.dropLast(cut))) }
    }
  }

  @Test func aSecretHasALimit() throws {
    #expect(try Files.readSecret(scratch.write("s", Data(count: 65536))).count == 65536)
    expectError(.inputTooLarge, "64 KiB") { try Files.readSecret("/dev/zero") }
  }

  @Test func aSecretComesThroughADescriptorThatIsASocket() throws {
    var ends: [Int32] = [-1, -1]
    #expect(socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends) == 0)
    defer { for end in ends { close(end) } }
    write(ends[1], "pw\n", 3)
    shutdown(ends[1], Int32(SHUT_WR))
    expectError(.inputOutput, "was not passed") { try Files.readSecret("/dev/fd/\(ends[0])") }
    try #require(fcntl(ends[0], F_SETFD, 0) == 0)
    #expect(try Files.readSecret("/dev/fd/\(ends[0])") == SecretBytes("pw"))
  }

  @Test func nonBlockingPipesLoseNothing() throws {
    let (reader, writer) = try FileDescriptor.pipe()
    defer { reader.close() }
    for end in [reader, writer] { _ = fcntl(end.rawValue, F_SETFL, O_NONBLOCK) }
    #expect(!reader.isReadyToRead && writer.isReadyToWrite && !reader.isTerminal)
    var generator = SeededGenerator(seed: 1)
    let bytes = Data(generator.bytes(count: 1 << 20))
    let results = race(2) { index in
      if index == 0 { return try reader.readToEnd(limit: 1 << 20) }
      defer { writer.close() }
      try writer.write(bytes)
      return Data()
    }
    #expect(try results.map { try $0.get() } == [bytes, Data()])
  }

  @Test func racersMakeOnePrivateTreeOfFolders() throws {
    let path = scratch.file("a/b/c/")
    for result in race(16, { _ in try Files.createDirectory(path) }) { try result.get() }
    #expect(["a", "a/b", "a/b/c"].map { permissions(scratch.file($0)) } == [0o700, 0o700, 0o700])
    expectError(.inputOutput, "not a directory") { try Files.createDirectory(scratch.write("file", "")) }
    #expect(try Files.list(scratch.path) == ["a", "file"])
  }

  @Test func absolutePathsKeepTheirMeaning() throws {
    #expect(try Files.absolute("/a//./b/../c/") == "/a/b/../c")
    #expect(try Files.absolute("/") == "/")
    #expect(try Files.absolute("./x") == FileManager.default.currentDirectoryPath + "/x")
    #expect(["/", "/a", "a", "a/b/", "/a/\u{301}b"].map(Files.parent) == ["/", "/", ".", "a", "/a"])
  }
}
