import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Glibc
import TPMEnclave
import Testing

/// Many processes at once, and processes that are killed.
struct ProcessTests {
  @Test func thirtyTwoProcessesEachUseTheirOwnKey() throws {
    let bench = try Workbench()
    let programs = try (0..<32).map { index in
      try bench.start(
        """
        enclave key create k\(index) --timeout 100s; enclave sign -k k\(index) message -o sig\(index) --timeout 100s
        echo \(index) | enclave encrypt -k k\(index) | enclave decrypt -k k\(index) --timeout 100s
        """)
    }
    var keys: Set<P256PublicKey> = []
    for (index, program) in programs.enumerated() {
      let result = try program.finish()
      #expect(result.status == 0 && result.text == "\(index)\n", "\(result.errors)")
      let key = try bench.tpm.enclave.keys.load("k\(index)").publicKey
      let signature = try P256Signature(derRepresentation: bench.folder.read("sig\(index)"))
      #expect(key.isValidSignature(signature, for: Data("hello\n".utf8)))
      keys.insert(key)
    }
    #expect(keys.count == 32)
    #expect(try bench.tpm.leftovers() == [])
  }

  @Test func thirtyTwoRacingCreatesEndWithOneKey() throws {
    let bench = try Workbench()
    let programs = try (0..<32).map { _ in try bench.start("enclave key create k --if-missing --json --timeout 100s") }
    let results = try programs.map { try $0.finish() }
    #expect(Set(results.map(\.errors)) == [""])
    #expect(Set(results.map(\.text)) == [try bench.ok("enclave key show k --json")])
    #expect(try Files.list(Files.parent(of: bench.keyFile("k"))) == ["k.pem"])
    #expect(try bench.tpm.handles("persistent").count == 1)
  }

  @Test func noHandleOutlivesSuccessOrFailure() throws {
    let bench = try Workbench(keys: "k", "other")
    try bench.ok("enclave encrypt -k k message -o box")
    for (command, status) in [
      ("status", 0), ("sign -k k message", 0), ("decrypt -k k box", 0), ("agree -k k --public-key other.pub --raw", 0),
      ("decrypt -k other box", 1), ("key create k", 4), ("sign -k k --lines message > /dev/full", 11),
    ] {
      #expect(try bench.sh("enclave \(command)").status == Int32(status), "\(command)")
      #expect(try bench.tpm.leftovers() == [], "\(command)")
    }
  }

  /// A signer with endless input always has its key loaded, and a TPM has room for three.
  @Test func handlesLeakedByKillAreReclaimed() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("seq 1000000 > log")
    for round in 0..<4 {
      let signer = try bench.start("exec enclave sign -k k --lines log > sigs\(round)")
      #expect(eventually { (try? bench.folder.read("sigs\(round)").isEmpty) == false })
      signer.process.signal(SIGKILL)
      #expect(try signer.finish().status == 137)
      #expect(try bench.tpm.leftovers().count == 1)
    }
    try bench.ok("enclave key create new; enclave sign -k k message")
    #expect(try bench.tpm.leftovers() == [])
  }

  /// A relay in front of the TPM kills the command at its first TPM command, then at its second, and so on.
  @Test(arguments: ["key create new", "sign -k k message -o out", "decrypt -k k box -o out"])
  func theNextCommandWorksAfterAKillAtEveryStep(command: String) throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("enclave encrypt -k k message -o box")
    let steps = try bench.python(
      Self.relay + """
        for step in range(1, 50):
            if not relay("\(command)", step, lambda victim: victim.kill()).returncode:
                break
            assert not Path("out").exists()
            assert enclave("decrypt", "-k", "k", "box") == b"hello\\n"
            assert enclave("key", "list").count(b"\\n") == 1
            for kind in ("transient", "loaded-session", "saved-session"):
                assert subprocess.check_output(["tpm2_getcap", "handles-" + kind]) == b"", (step, kind)
        print(step - 1, end="")
        """)
    #expect((3..<20).contains(try #require(Int(steps))))
    #expect(try bench.ok("ls -A . \"$ENCLAVE_HOME/keys\"").contains(".tmp") == false)
  }

  @Test func aTPMThatDiesInMidOperationIsReported() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("enclave encrypt -k k message -o box")
    try bench.python(
      Self.relay + """
        for step in (1, 2, 3):
            result = relay("decrypt -k k box", step, lambda victim: None)
            assert (result.returncode, result.stdout) == (8, b"") and b"TPM" in result.stderr, result
        """)
  }

  /// Python that runs a command through a relay on this test's TPM, and hangs up for good in place of one answer.
  /// The relay takes the TPM's own socket name, so that all commands agree on which TPM it is.
  static let relay = """
    import os, select, socket
    def message(connection):
        header = connection.recv(6, socket.MSG_WAITALL)
        return header and header + connection.recv(int.from_bytes(header[2:], "big") - 6, socket.MSG_WAITALL)
    def relay(command, last, act):
        path = os.environ["ENCLAVE_TPM"].split("path=")[1]
        os.rename(path, path + ".real")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path)
            listener.listen()
            victim = subprocess.Popen(["enclave", *command.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            count = 0
            while count < last and victim.poll() is None:
                if not select.select([listener], [], [], 0.01)[0]:
                    continue
                with listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as tpm:
                    if request := message(client):
                        tpm.connect(path + ".real")
                        tpm.sendall(request)
                        answer = message(tpm)
                        count += 1
                        act(victim) if count == last else client.sendall(answer)
        output = victim.communicate()
        os.rename(path + ".real", path)
        return subprocess.CompletedProcess(command, victim.returncode, *output)

    """
}
