import EnclaveAge
import EnclaveCrypto
import Testing

struct PluginChannelTests {
  @Test(arguments: [(0, [0]), (1, [2]), (46, [62]), (47, [63]), (48, [64, 0]), (49, [64, 2]), (96, [64, 64, 0])])
  func aShortLineEndsEveryBody(length: Int, lines: [Int]) throws {
    var wire: [UInt8] = []
    let channel = PluginChannel(
      read: { buffer in
        buffer[0] = wire.removeFirst()
        return 1
      }, write: { wire += $0 })
    let body = SecretBytes([UInt8](repeating: 0, count: length))
    try channel.send(["ok", "1"], body: body)
    #expect(wire == Array(("-> ok 1\n" + lines.map { String(repeating: "A", count: $0) + "\n" }.joined()).utf8))
    let message = try channel.receive()
    #expect(message.command == "ok" && message.arguments == ["1"] && message.body == body && wire.isEmpty)
  }
}
