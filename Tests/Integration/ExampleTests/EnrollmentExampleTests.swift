import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveThrowaway
import Testing

extension SoftwareTPM {
  /// This TPM's variables, and `EK_ROOTS` as with-test-tpm.sh sets it.
  func environmentWithRoots() throws -> [String: String] {
    let (roots, issuer) = ("\(simulator.directory)/example-roots.pem", try #require(endorsementIssuerCertificate))
    try Files.write(Array(issuer.utf8), to: roots, mode: 0o600, replacing: true)
    return environment.merging(["EK_ROOTS": roots]) { $1 }
  }
}

@Suite struct EnrollmentGuideTests {
  @Test(arguments: ["enrollment", "fleet"]) func theTestTPMServesTheGuideAndLeavesNothing(page: String) throws {
    let (script, shell) = (try Document("docs/guides/\(page).md").blocks("sh").joined(), try UserShell())
    try shell.folder.write("guide", script)
    let result = try shell("mkdir t; TMPDIR=$PWD/t Examples/enrollment/with-test-tpm.sh bash -e guide; rmdir t")
    #expect(try result.succeeded().text == Document.promisedOutput(of: script))
  }
}

@Suite(.softwareTPM(endorsementCertificate: true)) struct EnrollmentServerTests {
  static let prelude = "source '\(UserShell.scripts)/enrollment-library.sh'; "

  let shell: UserShell

  init() throws {
    shell = try UserShell(environment: SoftwareTPM.current.environmentWithRoots())
    try shell(Self.prelude + "set_up").succeeded()
  }

  @Test func aDeviceEnrolsLogsInPaysAndRenews() throws {
    try serve { run throws in
      #expect(try run("client login").refusal == "unknown-key")
      #expect(try run("press; client enroll | jq -r .account").succeeded().text == "--force\n")
      #expect(try run("client login").succeeded().text == #"{"account": "--force"}"# + "\n")
      #expect(try run("press; client transaction order | jq -r .done").succeeded().text == "Pay 10\n")
      #expect(try run("client renew | jq -r .account").succeeded().text == "--force\n")

      try run("verifier revoke -- $(enclave key show laptop --json | jq -r .thumbprint)").succeeded()
      for action in ["login", "renew"] { #expect(try run("client \(action)").refusal == "revoked") }
    }
  }

  @Test func whatIsNotVouchedForIsRefused() throws {
    try serve { run throws in
      #expect(try run("enclave enroll request -k laptop | post /enroll").text == answer(403, "not-vouched"))
      try run("press; client enroll; sign /login < order > login; post /login -f < login").succeeded()
      #expect(try run("client transaction order").refusal == "otp-replayed")
      #expect(try run("press other-token; client transaction order").refusal == "otp-wrong-account")
      #expect(try run("press; KEY=second client enroll").refusal == "already-enrolled")
      for (script, reason) in [
        ("post /login < login", "replayed"), ("sign /login < order | post /transaction", "wrong-audience"),
        ("sign /transaction < order | post /transaction", "otp-missing"),
        ("enclave enroll request -k second | sign /renew | post /renew", "not-the-same-key"),
        (
          "enclave request sign -k laptop --audience http://a.test/login order | post /login -H 'Host: a.test'",
          "wrong-audience"
        ),
      ] {
        #expect(try run(script).text == answer(403, reason), "\(script)")
      }
    }
  }

  @Test func theServerDemandsItsRulesAndBoundsItsInput() throws {
    try serve("--require=passcode") { run throws in
      #expect(try run("press; client enroll").refusal == "requirement-not-met")
      for path in ["/enroll", "/renew", "/accept", "/login", "/transaction"] {
        #expect(try run("echo --help | post \(path)").text == answer(400, "malformed"), "\(path)")
      }
      #expect(try run("post /other < order").text == answer(404, "no-such-endpoint"))
      #expect(try run("post /login -H 'Content-Length: 131073' < /dev/null").text == answer(413, "too-large"))
      #expect(try run("post /login -H 'Content-Length: -1' < /dev/null").text == answer(411, "length-required"))
    }
  }

  private func answer(_ status: Int, _ reason: String) -> String { "{\"reason\": \"\(reason)\"}\n\(status)" }

  /// Gives `body` a way to run scripts against a server of its own.
  private func serve(_ flags: String = "", _ body: ((String) throws -> RunResult) throws -> Void) throws {
    let server = try shell.start(
      "exec \(python) Examples/enrollment/server.py --db registry --roots \"$EK_ROOTS\" \(flags) 2> log")
    let url = try #require(try server.readLine())
    try withExtendedLifetime(server) { try body { try shell("URL=\(url); " + Self.prelude + $0) } }
  }
}

extension RunResult {
  /// The reason that client.sh passed on, or else all that it said.
  fileprivate var refusal: String {
    guard status == 1, output.isEmpty, let match = errors.firstMatch(of: /"reason": "(.*)"/) else {
      return "\(status): \(text)\(errors)"
    }
    return String(match.1)
  }
}
