import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import Foundation
import Testing

struct VolatileStoreTests {
  let scratch: Scratch
  let store: VolatileStore

  init() throws {
    scratch = try Scratch()
    store = VolatileStore(directory: scratch.file("run"))
  }

  @Test func keepsPrivateFilesInTheFolderGiven() throws {
    try store.remove("../a")
    #expect(try store.get("../a") == nil && Files.list(scratch.path) == [])
    try store.put(SecretBytes("old"), as: "../a", lifetime: nil)
    #expect(try store.get("../a")?.remaining == nil)
    try store.put(SecretBytes("new"), as: "../a", lifetime: .seconds(900))
    let held = try #require(try store.get("../a"))
    #expect(held.value == SecretBytes("new") && (.seconds(600) ... .seconds(900)).contains(held.remaining ?? .zero))
    #expect(try Files.list(scratch.file("run")) == ["..%2Fa.token"])
    #expect([permissions(scratch.file("run")), permissions(scratch.file("run/..%2Fa.token"))] == [0o700, 0o600])
    try store.remove("../a")
    #expect(try Files.list(scratch.file("run")) == [])
  }

  @Test(arguments: [Duration.seconds(-1), .zero, .milliseconds(20)])
  func removesAValueWhoseTimeIsUp(lifetime: Duration) throws {
    try store.put(SecretBytes("token"), as: "a", lifetime: lifetime)
    Deadline(after: lifetime).sleep()
    #expect(try store.get("a") == nil && Files.list(scratch.file("run")) == [])
  }

  @Test func takesAnyLifetimeButNotAnySize() throws {
    try store.put(SecretBytes("token"), as: "a", lifetime: .seconds(Int64.max))
    expectError(.inputTooLarge, "4043 bytes") { try store.put(.random(count: 4044), as: "a", lifetime: nil) }
    #expect(try store.get("a")?.value == SecretBytes("token"))
  }

  @Test func ignoresDamageAndOtherBootsButNamesANewerFormat() throws {
    try store.put(SecretBytes("token"), as: "a", lifetime: nil)
    let stored = Array(try scratch.read("run/a.token"))
    for bytes in [[], Array(stored.prefix(50)), [1, 0] + stored.dropFirst(2), stored + Data(count: 5000)] {
      try scratch.write("run/a.token", bytes)
      #expect(try store.get("a") == nil)
    }
    try scratch.write("run/a.token", [2] + stored.dropFirst())
    expectError(.newerFormat, "format 2") { try store.get("a") }
    #expect(try scratch.read("run/a.token").first == 2)
  }

  @Test func theBootClockIsTheKernelsUptime() throws {
    let before = BootClock.now
    let uptime = try #require(Double(try run(["cut", "-d ", "-f1", "/proc/uptime"]).text.dropLast()))
    #expect((before - .milliseconds(10)...BootClock.now).contains(.seconds(uptime)))
  }
}
