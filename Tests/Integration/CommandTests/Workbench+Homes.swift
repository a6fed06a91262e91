import EnclaveTestSupport
import EnclaveTesting
import Testing

// library.sh says what each of these homes holds.
extension Workbench {
  static let seed = "legal winner thank year wave sausage"

  static func withPasscode() throws -> Workbench {
    let bench = try Workbench()
    try bench.ok("with_passcode")
    return bench
  }

  static func withWallet(passcode: Bool = false) throws -> Workbench {
    let bench = try Workbench()
    try bench.ok(passcode ? "with_wallet passcode" : "with_wallet")
    return bench
  }

  /// A home with this passcode, which is also in the file `passcode`, and a key `k` that needs it.
  init(promptingFor passcode: String) throws {
    try self.init()
    try folder.write("passcode", passcode)
    try ok("enclave passcode set --passcode-file passcode; enclave key create k --require passcode")
  }

  /// Another machine, with copies of these files of ours.
  func secondMachine(taking files: String) throws -> Workbench {
    let other = try Workbench()
    try ok("cp \(files) '\(other.folder.path)'")
    return other
  }

  /// Expects a signature that OpenSSL takes.
  func signs(_ key: String, _ flags: String = "", sourceLocation: SourceLocation = #_sourceLocation) throws {
    try ok("signs \(key) \(flags)", sourceLocation: sourceLocation)
  }

  /// The TPM's own count of wrong guesses.
  func triesSpent() throws -> Int { try property("LOCKOUT_COUNTER") }

  func property(_ name: String) throws -> Int { try #require(Int(ok("tpm_property \(name)").dropLast())) }
}
