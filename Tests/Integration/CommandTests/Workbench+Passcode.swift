import EnclaveTestSupport
import EnclaveTesting
import Testing

extension Workbench {
  /// An unlocked home whose passcode is in the file `right`. `wrong` and `new` hold others. Its keys are `plain`,
  /// `each` (the passcode at every use), `unlocked` and `first` (after the first unlock).
  static func withPasscode() throws -> Workbench {
    let bench = try Workbench(keys: "plain")
    try bench.ok(
      """
      echo sesame > right; echo barley > wrong; echo 'wheat and rye' > new
      enclave passcode set --passcode-file right
      enclave key create each --require passcode; enclave key create unlocked --accessible when-unlocked
      enclave key create first --accessible after-first-unlock
      """)
    return bench
  }

  /// Expects a signature that OpenSSL takes.
  func signs(_ key: String, _ flags: String = "", sourceLocation: SourceLocation = #_sourceLocation) throws {
    try ok(
      """
      enclave sign -k \(key) message \(flags) > sig
      openssl dgst -sha256 -verify <(enclave key public \(key) \(flags)) -signature sig message
      """, sourceLocation: sourceLocation)
  }

  /// The TPM's own count of wrong guesses.
  func triesSpent() throws -> Int { try property("LOCKOUT_COUNTER") }

  /// A variable property of the TPM, as tpm2-tools reads it.
  func property(_ name: String) throws -> Int {
    let digits = try ok("tpm2_getcap properties-variable | sed -n 's/^TPM2_PT_\(name): 0x//p'").dropLast()
    return try #require(Int(digits, radix: 16))
  }

  /// What `jq` makes of a command's report, on one line.
  func report(_ command: String, _ filter: String = ".") throws -> String {
    try ok("enclave \(command) --json | jq -cj '\(filter)'")
  }
}
