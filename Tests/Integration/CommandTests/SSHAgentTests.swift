import EnclaveSSH
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import Glibc
import TPMEnclave
import Testing

struct SSHAgentTests {
  @Test func listsTheSigningKeysAsTheyAreNow() throws {
    let agent = try RunningAgent(Workbench(keys: "a", "gone"))
    try agent.ok(
      """
      ssh-add -L | grep ' gone$'; enclave key delete gone -y; enclave key create b; enclave key create c --usage agree
      echo damaged > \(agent.bench.keyFile("bad"))
      diff <(ssh-add -L) <(for k in a b; do echo $(enclave key public $k --format ssh | cut -d' ' -f1,2) $k; done)
      signs b; test $(stat -c %a agent.sock) = 600
      """)
    #expect(try agent.log().contains("bad.pem"))
  }

  @Test func servesOnlyTheKeysNamed() throws {
    let agent = try RunningAgent(Workbench(keys: "a", "b", "c"), "-k c -k a -k c")
    #expect(try agent.ok("ssh-add -L | cut -d' ' -f3") == "c\na\n")
    try agent.python("assert ask(connect(), signing('b')) == FAILURE")
    #expect(try agent.log().contains("does not serve"))
    try agent.bench.refuses("enclave ssh-agent --socket other -k absent", 3, "no key named")
  }

  @Test func sixteenClientsAtOnceAllSucceedAndSoDoesOneAfterARestartOfTheTPM() throws {
    let agent = try RunningAgent(Workbench(keys: "a"))
    try agent.ok("for i in {1..16}; do signs a & all+=($!); done; for p in ${all[@]}; do wait $p; done")
    try agent.bench.tpm.reboot()
    try agent.ok("signs a")
    #expect(try agent.log() == "")
  }

  @Test(arguments: [("7f", "7f"), ("80", "0080"), ("007f", "7f"), ("0080", "0080"), ("00000001", "01")])
  func integersTakeTheirShortestSignedForm(start: String, encoded: String) throws {
    func bytes(_ hex: String) -> [UInt8] {
      stride(from: 0, to: hex.count, by: 2).compactMap { UInt8(hex.dropFirst($0).prefix(2), radix: 16) }
    }
    func field(_ body: [UInt8]) -> [UInt8] { [0, 0, 0, UInt8(body.count)] + body }
    let tail = [UInt8](repeating: 0x11, count: 32 - start.count / 2)
    let plain = [UInt8](repeating: 0x22, count: 32)
    let (value, expected) = (bytes(start) + tail, field(bytes(encoded) + tail))
    for (raw, pair) in [(value + plain, expected + field(plain)), (plain + value, field(plain) + expected)] {
      let blob = EnclaveSSH.Wire.blob(of: try P256Signature(rawRepresentation: raw))
      #expect(blob == field(Array("ecdsa-sha2-nistp256".utf8)) + field(pair))
    }
  }

  @Test func whatItCannotDoFailsAndTheConnectionGoesOn() throws {
    let agent = try RunningAgent(Workbench(keys: "a"))
    try agent.ok("ssh-keygen -q -t ed25519 -N '' -f soft; if ssh-add soft || ssh-add -D; then exit 1; fi")
    try agent.python(
      """
      client, good, chance = connect(), signing("a"), random.Random(1)
      bad = [b"", bytes([27]) + string(b"query"), good + b"x", signing("a", b"e30.e30"), signing("a", b"")]
      bad += [good[:n] for n in range(len(good))] + [bytes(256 << 10)]
      bad += [bytes([n]) + chance.randbytes(n) for n in range(256) if n != 11]
      for message in bad: assert ask(client, message) == FAILURE, message
      client.sendall(string(LIST) + string(good))
      client.shutdown(socket.SHUT_WR)
      assert [reply(client)[0], reply(client)[0]] == [12, 14]
      """)
    #expect(try agent.log().contains("no zero byte") && agent.log().contains("malformed request"))
  }

  @Test func survivesOversizedMessagesHangUpsAndIdleClients() throws {
    let agent = try RunningAgent(Workbench(keys: "a"))
    try agent.python(
      """
      for length in [(256 << 10) + 1, 0xFFFFFFFF]:
          client = connect()
          client.sendall(length.to_bytes(4, "big"))
          assert client.recv(1) == b""
      whole = string(signing("a"))
      for length in [0, 2, 9, len(whole)]:
          with connect() as client: client.sendall(whole[:length])
      idle = [connect() for _ in range(300)]
      assert ask(connect(), signing("a"))[0] == 14
      assert idle[0].recv(1) == b"" and ask(idle[-1], LIST)[0] == 12
      """)
    #expect(try agent.log().contains("limit of 256 KiB"))
  }

  @Test(.enabled(if: geteuid() == 0, "Only root can act as another user.")) func turnsAwayAnotherUser() throws {
    let agent = try RunningAgent(Workbench(keys: "a"))
    try agent.python(
      """
      os.chmod(".", 0o711); os.chmod("agent.sock", 0o666); os.setuid(65534)
      assert connect().recv(1) == b""
      """)
    #expect(try agent.log().contains("user 65534 was turned away"))
  }

  @Test func aWaitingPromptBlocksNobodyAndGoesWithItsClient() throws {
    let agent = try RunningAgent(
      .withPasscode(), askpass: #"echo "$1" >> asked; test -e pid && exec cat right; echo $$ > pid; exec sleep 600"#)
    try agent.python(
      """
      waiting = connect()
      waiting.sendall(string(signing("each")))
      while not (Path("pid").exists() and Path("pid").read_text()): time.sleep(0.01)
      prompt = Path("/proc", Path("pid").read_text().strip())
      assert ask(connect(), LIST)[0] == 12 and ask(connect(), signing("plain"))[0] == 14 and prompt.exists()
      waiting.close()
      while prompt.exists(): time.sleep(0.01)
      """)
    #expect(try agent.ok(#"signs each; signs each; grep -c 'Reason: An SSH signature for "file"' asked"#) == "2\n")
  }

  @Test func aWrongSecretInAFileCostsOneTry() throws {
    let agent = try RunningAgent(.withPasscode(), "--passcode-file wrong")
    try agent.python(
      """
      clients, request = [connect() for _ in range(5)], string(signing("each"))
      for client in clients: client.sendall(request)
      assert all(reply(client) == FAILURE for client in clients)
      enclave("key", "create", "second", "--require", "passcode")
      clients[0].sendall(string(signing("second")))
      assert reply(clients[0]) == FAILURE
      """)
    #expect(try agent.bench.triesSpent() == 1 && agent.log().contains("not tried again"))
  }

  @Test func theLibrarysAgentAsksThePresenceService() throws {
    let bench = try Workbench()
    let presence = try bench.tpm.startPresence()
    try bench.ok("enclave passcode set --passcode-file message")
    try bench.tpm.enclave.keys.blocking.create("touch", accessControl: .biometryAny)
    let agent = try SSHAgent(enclave: bench.tpm.enclave, socket: bench.folder.file("s"), credentials: .system())
    presence.enqueue(.refuse, .approve)
    let sign = "SSH_AUTH_SOCK=s ssh-keygen -Y sign -n git -f touch.pub < message"
    try bench.ok("enclave key public touch --format ssh > touch.pub; if \(sign); then exit 1; fi; \(sign)")
    #expect(presence.prompts.count == 2 && presence.prompts.allSatisfy { $0.contains("An SSH signature for") })
    agent.stop()
    #expect(try !Files.exists(agent.socket))
  }

  @Test(arguments: [SIGTERM, SIGINT]) func replacesOnlyAStaleSocketAndRemovesItsOwn(signal: Int32) throws {
    let bench = try Workbench(keys: "a")
    try bench.python("import socket; socket.socket(socket.AF_UNIX).bind('agent.sock')")
    let agent = try RunningAgent(bench)
    try bench.refuses("enclave ssh-agent --socket agent.sock", 4, "Another program is listening")
    try bench.refuses("enclave ssh-agent --socket message", 4, "is not a socket")
    try agent.ok("signs a; grep hello message")
    agent.program.process.signal(signal)
    #expect(try agent.program.finish().status == 0)
    #expect(try !Files.exists(agent.socket))
  }
}
