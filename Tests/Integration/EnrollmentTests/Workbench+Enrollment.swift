import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

/// The same as AUDIENCE in library.sh.
let audience = "https://bank.example"

extension Workbench {
  /// Making certificates is slow, so tests that touch a TPM through the command alone, and leave it as it is, share one.
  private static let sharedTPM = Result { try SoftwareTPM(endorsementCertificate: true) }

  /// A shell that plays both client and server. Its folder also holds `roots.pem`, and its home the key `k`.
  static func enrolling(on tpm: SoftwareTPM? = nil) throws -> Workbench {
    let tpm = try tpm ?? sharedTPM.get()
    let bench = try Workbench(sharing: tpm, message: "pay 10\n")
    let roots = (tpm.endorsementRootCertificate ?? "") + (tpm.endorsementIssuerCertificate ?? "")
    try bench.folder.write("roots.pem", roots)
    try bench.ok("enclave key create k")
    if let url = try Postgres.newRegistry() { try bench.folder.write("postgres-url", url) }
    return bench
  }

  static func onItsOwnTPM() throws -> Workbench { try enrolling(on: SoftwareTPM(endorsementCertificate: true)) }

  /// On a TPM that peer/maker.py has certified.
  static func made(_ layout: String) throws -> Workbench {
    let bench = try enrolling(on: SoftwareTPM())
    try bench.ok("peer maker $ENCLAVE_TPM \(layout)")
    return bench
  }

  /// Expects the verifier, as the script's last command, to refuse for this reason.
  func refuses(_ script: String, _ reason: String, sourceLocation: SourceLocation = #_sourceLocation) throws {
    let result = try sh(script + " --json")
    let comment: Comment = "\(script)\n\(result.errors)"
    #expect(result.status == 1 && result.output.isEmpty, comment, sourceLocation: sourceLocation)
    #expect(Self.reason(in: result.errors) == reason, comment, sourceLocation: sourceLocation)
  }

  /// How many of the registry's records have a key that starts so.
  func records(_ prefix: String) throws -> Int? {
    let condition = "where cast(key as text) like '\(prefix)%'"
    if Postgres.isGiven {
      let url = String(decoding: try folder.read("postgres-url"), as: UTF8.self)
      return Int(try Postgres.sql("select count(*) from enclave_records \(condition)", at: url))
    }
    return Int(try ok("sqlite3 registry \"select count(*) from records \(condition)\"").dropLast())
  }

  static func reason(in errors: String) -> String? {
    struct Failure: Decodable { let reason: String? }
    return (try? JSONDecoder().decode([String: Failure].self, from: Data(errors.utf8)))?["error"]?.reason
  }
}
