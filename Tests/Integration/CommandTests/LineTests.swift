import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

struct LineTests {

  @Test func verifyNamesTheFirstBadLine() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("seq 5 | enclave sign -k k --lines --format raw --encoding hex -o sigs")
    let verify = "enclave verify -k k --lines --signature"
    try bench.ok("\(verify) sigs <(seq 5)")
    try bench.refuses("\(verify) sigs <(seq 5 | tr 35 xx)", 1, "Line 3 does not match")
    try bench.refuses("\(verify) sigs <(seq 6)", 1, "Line 6 has no signature")
    try bench.refuses("\(verify) sigs <(seq 4)", 1, "more signatures than lines")
    try bench.refuses("\(verify) /dev/null <(seq 1)", 1, "Line 1 has no signature")
    try bench.refuses("\(verify) <(sed '2s/.*/junk/' sigs) <(seq 5)", 10, "line 2")
    try bench.refuses("\(verify) /dev/zero <(seq 5)", 10, "too long")
  }

  @Test func waitingForInputHoldsNothing() throws {
    let bench = try Workbench(keys: "k")
    let signer = try bench.start("exec enclave sign -k k --lines")
    // The second piece ends in the middle of a line.
    for piece in ["one\n", "two\nthr", "ee\n"] {
      try signer.send(Data(piece.utf8))
      let signature = try #require(try signer.readLine())
      try bench.ok("echo \(signature) >> sigs; enclave sign -k k message --timeout 100s")
      #expect(try bench.tpm.leftovers() == [])
    }
    #expect(try signer.finish().status == 0)
    try bench.ok("printf 'one\\ntwo\\nthree\\n' | enclave verify -k k --lines --signature sigs")
  }

  @Test(arguments: ["yes", "{ echo first; cat /dev/zero; }"]) func endlessInputLetsOthersIn(source: String) throws {
    let bench = try Workbench(keys: "k")
    let signer = try bench.start("\(source) | enclave sign -k k --lines > sigs")
    #expect(eventually { (try? bench.folder.read("sigs").isEmpty) == false })
    try bench.ok("enclave sign -k k message --timeout 100s")
    #expect(signer.process.isRunning)
  }
}
