import EnclaveSSH
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import Glibc
import TPMEnclave
import Testing

struct SSHAgentTests {

  @Test func sixteenClientsAtOnceAllSucceedAndSoDoesOneAfterARestartOfTheTPM() throws {
    let agent = try RunningAgent(Workbench(keys: "a"))
    try agent.bench.ok("for i in {1..16}; do agent_signs a & all+=($!); done; for p in ${all[@]}; do wait $p; done")
    try agent.bench.tpm.reboot()
    try agent.bench.ok("agent_signs a")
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
      let blob = SSHWire.blob(of: try P256Signature(rawRepresentation: raw))
      #expect(blob == field(Array("ecdsa-sha2-nistp256".utf8)) + field(pair))
    }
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
    try bench.ok(#"$PYTHON -c 'import socket; socket.socket(socket.AF_UNIX).bind("agent.sock")'"#)
    let agent = try RunningAgent(bench)
    try bench.refuses("enclave ssh-agent --socket agent.sock", 4, "Another program is listening")
    try bench.refuses("enclave ssh-agent --socket message", 4, "is not a socket")
    try agent.bench.ok("agent_signs a; grep hello message")
    agent.program.process.signal(signal)
    #expect(try agent.program.finish().status == 0)
    #expect(try !Files.exists(agent.socket))
  }
}
