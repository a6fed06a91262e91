import EnclaveTestSupport
import EnclaveTesting
import Testing

/// TPM commands, memory and limits.
struct CostTests {
  @Test(arguments: [0, 3_000_000]) func coldOperations(size: Int) throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("head -c \(size) /dev/zero > payload; enclave encrypt -k k payload -o box")
    #expect(try bench.tpm.recordBus { try bench.ok("enclave sign -k k payload -o sig") }.commands.count == 3)
    #expect(try bench.tpm.recordBus { try bench.ok("enclave decrypt -k k box -o plain") }.commands.count == 4)
  }

  @Test func eachReadyLineCostsOneCommand() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("seq -f %01000g 200 > log")
    #expect(try bench.tpm.recordBus { try bench.ok("enclave sign -k k --lines log > sigs") }.commands.count == 202)
  }

  @Test func publicOperationsNeedNoTPM() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("enclave sign -k k message -o sig")
    bench.tpm.kill()
    try bench.ok(part("public-operations.sh"))
  }

  @Test(arguments: [("", 1 << 30), ("--lines", 128 << 20)]) func signingTakesLittleMemory(flag: String, size: Int)
    throws
  {
    let bench = try Workbench(keys: "k")
    func kibibytes(signing length: Int) throws -> Int {
      let sign = "/usr/bin/time -f %M -o peak enclave sign -k k \(flag) --encoding base64"
      try bench.ok("head -c \(length) /dev/zero | \(sign) | base64 -d > sig")
      return try #require(Int(bench.folder.text("peak").dropLast()))
    }
    // Most of a debug build's memory is its own code, so this bounds the growth. The `limits` suite bounds the whole.
    let (small, large) = (try kibibytes(signing: 1), try kibibytes(signing: size))
    #expect(large - small < 8 << 10)
    try bench.ok("head -c \(size) /dev/zero | openssl dgst -sha256 -verify k.pub -signature sig")
  }

  @Test func keyAndSignatureFilesOver1MiBAreRefused() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("{ cat k.pub; head -c 1M /dev/zero | tr '\\0' '\\n'; } > long")
    for file in ["long", "/dev/zero"] {
      try bench.refuses("enclave encrypt --public-key \(file) message", 10, "1 MiB")
      try bench.refuses("enclave verify -k k --signature \(file) message", 10, "1 MiB")
      try bench.refuses("enclave key adopt other \(file)", 10, "1 MiB")
    }
    try bench.refuses("cp long \(bench.keyFile("k")); enclave sign -k k message", 10, "1 MiB")
  }
}
