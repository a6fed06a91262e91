import EnclaveTestSupport
import Foundation
import Testing

/// The `device:` path, on devices and files that the test makes.
@Suite struct DeviceTests {
  private static let names = ["tpm0", "tpmrm0"]

  private func expectUnavailable(
    _ result: RunResult, _ words: String..., sourceLocation: SourceLocation = #_sourceLocation
  ) {
    #expect(
      result.status == 8 && words.allSatisfy(result.errors.contains), "\(result.errors)", sourceLocation: sourceLocation
    )
  }

  @Test(arguments: names) func keysWorkAndOnlyABareDeviceIsLocked(name: String) throws {
    let device = try PseudoDevice(named: name)
    let script = """
      echo secret > passcode
      enclave passcode set --passcode-file passcode
      enclave key create k --require passcode
      enclave key public k > k.pem
      enclave sign -k k passcode --passcode-file passcode > signature
      openssl dgst -sha256 -verify k.pem -signature signature passcode
      enclave encrypt -k k passcode | enclave decrypt -k k --passcode-file passcode
      tpm2_getcap handles-transient; tpm2_getcap handles-loaded-session
      """
    #expect(try device.shell(script).succeeded().text == "Verified OK\nsecret\n")
    #expect(try FileManager.default.fileExists(atPath: device.lockPath) == (name == "tpm0"))
  }

  @Test(arguments: names) func aDeviceThatIsMissingOrForbiddenIsNamedWithTheRemedy(name: String) throws {
    let device = try PseudoDevice(named: name)
    // In a user namespace with no mapping, even root is bound by the mode.
    let forbidden = try device.shell("chmod 0 \(name); \(getuid() == 0 ? "unshare --user" : "") enclave key create k")
    expectUnavailable(forbidden, "may not open the TPM at \(device.path)", "usermod -aG tss")
    let missing = try device.shell("rm \(name); enclave key create k")
    expectUnavailable(missing, "\(device.path) does not exist", "firmware settings")
  }

  @Test(arguments: names) func whatIsNoCharacterDeviceIsNeverWrittenTo(name: String) throws {
    let device = try PseudoDevice(named: name)
    let result = try device.shell("rm \(name); echo 'The only copy of something' > \(name); enclave status")
    expectUnavailable(result, "not a character device")
    #expect(try device.scratch.text(name) == "The only copy of something\n")
  }

  /// The first counted authorization after a start-up is answered with RETRY, which the kernel never passes on. Here
  /// another key's password uses it up.
  @Test func aPasscodeIsTheFirstUnlockAfterHibernationThoughNoRetryShows() throws {
    let device = try PseudoDevice(named: "tpmrm0")
    try device.shell(
      """
      echo secret > secret
      enclave passcode set --passcode-file secret
      enclave key create guarded --require passcode
      enclave key create background --accessible after-first-unlock
      enclave key create other --require password --password-file secret
      enclave unlock --passcode-file secret
      """
    ).succeeded()
    try device.hibernate()
    try device.shell(
      """
      enclave sign -k other secret --password-file secret > signature
      enclave sign -k guarded secret --passcode-file secret > signature
      enclave sign -k background secret --no-prompt > signature
      """
    ).succeeded()
  }

  /// The kernel keeps its clients' sessions saved, and they show on /dev/tpm0 too.
  @Test func savedSessionsOnADeviceAreNeverFlushed() throws {
    let device = try PseudoDevice(named: "tpm0")
    let script = """
      enclave key create k
      echo hello | enclave encrypt -k k > message
      while tpm2_startauthsession -S session 2> /dev/null; do :; done
      tpm2_getcap handles-saved-session > before
      enclave decrypt -k k message
      """
    expectUnavailable(try device.shell(script), "too busy")
    #expect(try device.shell("tpm2_getcap handles-saved-session").text == device.scratch.text("before"))
  }
}
