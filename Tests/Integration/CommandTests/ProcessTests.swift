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
      try bench.start(part("own-key.sh", "\(index)"))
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
    #expect(results.count { $0.text.contains(#""created":true"#) } == 1)
    let keys = results.map { $0.text.replacing(/,"created":\w+/, with: "") }
    #expect(Set(keys) == [try bench.ok("enclave key show k --json")])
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

}
