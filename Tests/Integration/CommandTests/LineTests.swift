import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

struct LineTests {
  @Test func linesAreSplitAtLFAlone() throws {
    try Workbench(keys: "k").python(
      """
      key = serialization.load_pem_public_key(Path("k.pub").read_bytes())
      lines = [b"", b"one", b"two\\r", b"", b"\\0\\xff", b"x" * 65_519, b"y" * 65_536, b"z" * 200_000, b"last"]
      for ending in (b"", b"\\n"):
          text = b"\\n".join(lines) + ending
          signatures = enclave("sign", "-k", "k", "--lines", input=text)
          for line, signature in zip(lines, signatures.splitlines(), strict=True):
              key.verify(base64.b64decode(signature, validate=True), line, ec.ECDSA(hashes.SHA256()))
          Path("sigs").write_bytes(b"\\xef\\xbb\\xbf\\r\\n" + signatures.replace(b"\\n", b"\\r\\n") + b"\\r\\n")
          report = enclave("verify", "-k", "k", "--lines", "--signature", "sigs", "--json", input=text)
          assert json.loads(report)["signatures"] == len(lines)
      assert enclave("sign", "-k", "k", "--lines") == b""
      """)
  }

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
      try bench.ok("echo \(signature) >> sigs; enclave sign -k k message --timeout 10s")
      #expect(try bench.tpm.leftovers() == [])
    }
    #expect(try signer.finish().status == 0)
    try bench.ok("printf 'one\\ntwo\\nthree\\n' | enclave verify -k k --lines --signature sigs")
  }

  @Test func waitingForOutputHoldsNothing() throws {
    let bench = try Workbench(keys: "k")
    try bench.python(
      """
      import fcntl, os, select
      reader, writer = os.pipe()
      fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
      Path("log").write_text("line\\n" * 100)
      signer = subprocess.Popen("enclave sign -k k --lines log".split(), stdout=writer)
      os.close(writer)
      select.select([reader], [], [])
      for _ in range(5):
          enclave("sign", "-k", "k", "--timeout", "10s")
      assert signer.poll() is None, "100 signatures cannot fit in the pipe"
      enclave("verify", "-k", "k", "--lines", "--signature", "-", "log", input=os.fdopen(reader, "rb").read())
      assert signer.wait() == 0
      """)
  }

  @Test(arguments: ["yes", "{ echo first; cat /dev/zero; }"]) func endlessInputLetsOthersIn(source: String) throws {
    let bench = try Workbench(keys: "k")
    let signer = try bench.start("\(source) | enclave sign -k k --lines > sigs")
    #expect(eventually { (try? bench.folder.read("sigs").isEmpty) == false })
    try bench.ok("enclave sign -k k message --timeout 20s")
    #expect(signer.process.isRunning)
  }
}
