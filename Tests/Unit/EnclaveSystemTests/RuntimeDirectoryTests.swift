import EnclaveCrypto
import EnclaveTestSupport
import Glibc
import Testing

@testable import EnclaveSystem

struct RuntimeDirectoryTests {
  @Test func liesUnderTheUsersOwn() throws {
    let scratch = try Scratch()
    #expect(try Files.runtimeDirectory(under: scratch.path) == scratch.file("enclave"))
    #expect(permissions(scratch.file("enclave")) == 0o700)
  }

  @Test func refusesAFolderThatOthersCouldHavePrepared() throws {
    let scratch = try Scratch()
    try Files.createDirectory(scratch.file("open"))
    chmod(scratch.file("open"), 0o777)
    symlink(scratch.path, scratch.file("link"))
    var names = ["open", "link"]
    if geteuid() == 0 {
      try Files.createDirectory(scratch.file("theirs"))
      #expect(chown(scratch.file("theirs"), 65534, 65534) == 0)
      names.append("theirs")
    }
    for name in names {
      expectError(.inputOutput, "this user alone") { try Files.privateDirectory(scratch.file(name)) }
    }
  }
}
