import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

let audience = "https://bank.example"

/// A shell that plays both client and server, in a folder that holds the file `message`, `roots.pem` and a home with
/// the key `k`.
struct Bench: ShellBench {
  /// Making certificates is slow, so tests that touch a TPM through the command alone, and leave it as it is, share one.
  private static let sharedTPM = Result { try SoftwareTPM(endorsementCertificate: true) }

  /// CLOCK, as in `CLOCK=+6m check signed`, moves the time that one command sees.
  private static let functions = """
    enclave() { ${CLOCK:+faketime --exclude-monotonic -f $CLOCK} '\(enclaveProgram)' "$@"; }
    peer() { TSS2_LOG=all+none \(python) -B '\(repositoryRoot)/Tests/Integration/EnrollmentTests/peer/'"$1.py" "${@:2}"; }
    verifier() { enclave verifier --db registry "$@"; }
    request() { enclave enroll request -k "$@"; }
    challenge() { verifier challenge --roots roots.pem "$@"; }
    respond() { enclave enroll respond --audience \(audience) -k "$@"; }
    accept() { verifier accept --audience \(audience) "$@"; }
    sign() { enclave request sign --audience \(audience) message -k "$@"; }
    check() { verifier check --audience \(audience) "$@"; }
    # answer KEY ACCOUNT: all but the last step, which leaves KEY.request, KEY.challenge and KEY.response.
    answer() {
      request $1 "${@:3}" > $1.request
      challenge --account $2 $1.request > $1.challenge
      respond $1 $1.challenge > $1.response
    }
    enrol() { answer "$@"; accept $1.response > $1.id; }
    # tokens ACCOUNT,... COUNTER...: a token for each account, and its OTPs in ACCOUNT.COUNTER.
    tokens() { peer yubikey "$@"; for name in ${1//,/ }; do verifier add-token --account $name $name.csv; done; }

    """

  let tpm: SoftwareTPM
  let folder: Scratch

  init() throws { try self.init(on: Self.sharedTPM.get()) }

  init(on tpm: SoftwareTPM) throws {
    self.tpm = tpm
    folder = try Scratch()
    try folder.write("message", "pay 10\n")
    try folder.write("roots.pem", (tpm.endorsementRootCertificate ?? "") + (tpm.endorsementIssuerCertificate ?? ""))
    try ok("enclave key create k")
  }

  static func onItsOwnTPM() throws -> Bench { try Bench(on: SoftwareTPM(endorsementCertificate: true)) }

  /// A TPM that peer/maker.py has certified.
  static func made(_ layout: String) throws -> Bench {
    let bench = try Bench(on: SoftwareTPM())
    try bench.ok("peer maker $ENCLAVE_TPM \(layout)")
    return bench
  }

  func sh(_ script: String) throws -> RunResult {
    let own = ["PATH": builtSearchPath, "LC_ALL": "C.UTF-8", "ENCLAVE_HOME": folder.file("home")]
    return try run(
      strictShell(Self.functions + script), environment: tpm.environment.merging(own) { $1 },
      directory: folder.path)
  }

  /// Expects the verifier, as the script's last command, to refuse for this reason.
  func refuses(_ script: String, _ reason: String, sourceLocation: SourceLocation = #_sourceLocation) throws {
    let result = try sh(script + " --json")
    let comment: Comment = "\(script)\n\(result.errors)"
    #expect(result.status == 1 && result.output.isEmpty, comment, sourceLocation: sourceLocation)
    #expect(Self.reason(in: result.errors) == reason, comment, sourceLocation: sourceLocation)
  }

  /// What `jq` makes of a command's report, on one line.
  func report(_ command: String, _ filter: String, sourceLocation: SourceLocation = #_sourceLocation) throws -> String {
    try ok("\(command) --json | jq -cj '\(filter)'", sourceLocation: sourceLocation)
  }

  /// How many of the registry's records have a key that starts so.
  func records(_ prefix: String) throws -> Int? {
    Int(
      try ok("sqlite3 registry \"select count(*) from records where cast(key as text) like '\(prefix)%'\"").dropLast())
  }

  static func reason(in errors: String) -> String? {
    struct Failure: Decodable { let reason: String? }
    return (try? JSONDecoder().decode([String: Failure].self, from: Data(errors.utf8)))?["error"]?.reason
  }
}
