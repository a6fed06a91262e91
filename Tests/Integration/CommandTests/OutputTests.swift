import EnclaveTestSupport
import EnclaveTesting
import Testing

struct OutputTests {
  @Test func anUnusableDestinationCostsNoTPMWork() throws {
    let bench = try Workbench(keys: "k")
    let bus = try bench.tpm.recordBus {
      try bench.refuses("enclave sign -k k message -o message", 4, "--force")
      try bench.refuses("enclave sign -k k message -o absent/sig", 11, "absent/sig")
      try bench.refuses("enclave key create new --json -o .", 11, "folder")
      try bench.refuses("enclave key public k --force -o \(bench.keyFile("k"))", 4, "holds a TPM key")
    }
    #expect(bus.commands.isEmpty)
    #expect(try bench.ok("cat message; enclave key list | cut -d' ' -f1") == "hello\nk\n")
  }

  @Test func aFileIsReplacedWholeOrNotAtAll() throws {
    let bench = try Workbench(keys: "k", "other")
    try bench.ok("enclave encrypt -k k message -o message --force")
    try bench.refuses("enclave decrypt -k other message -o message --force", 1, "did not decrypt")
    try bench.ok("enclave decrypt -k k message -o message --force")
    #expect(try bench.ok("cat message; ls -A") == "hello\nk.pub\nmessage\nother.pub\n")
  }

  @Test func outputThatIsLostIsAFailure() throws {
    let bench = try Workbench(keys: "k")
    for command in ["sign -k k message", "key list", "--help", "--version"] {
      try bench.refuses("enclave \(command) > /dev/full", 11, "no space")
      try bench.refuses("enclave \(command) >&-", 11, "standard output")
    }
    try bench.refuses("enclave sign -k k <&-", 11, "standard input")
    try bench.refuses("ulimit -f 1; head -c 9999 /dev/zero | enclave encrypt -k k -o box", 11, "too large")
    try bench.refuses("yes | enclave sign -k k --lines | head -1 > /dev/null", 11, "broken pipe")
    #expect(try bench.sh("enclave key show absent 2>&-").status == 3)
    #expect(try bench.tpm.leftovers() == [])
    try bench.ok("test ! -e box")
  }
}
