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
    try device.shell(part("device-keys.sh")).succeeded()
    #expect(try FileManager.default.fileExists(atPath: device.lockPath) == (name == "tpm0"))
  }

  @Test(arguments: names) func aDeviceThatIsMissingOrForbiddenIsNamedWithTheRemedy(name: String) throws {
    let device = try PseudoDevice(named: name)
    // In a user namespace with no mapping, even root is bound by the mode.
    let forbidden = try device.shell("chmod 0 \(name); \(getuid() == 0 ? "unshare --user" : "") enclave key create k")
    expectUnavailable(
      forbidden, "may not open the TPM at \(device.path)", name == "tpm0" ? "Use /dev/tpmrm0" : "udev rule")
    #expect(forbidden.errors.contains("usermod -aG tss") == (name == "tpmrm0"))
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
    try device.shell(part("before-hibernation.sh")).succeeded()
    try device.hibernate()
    try device.shell(part("after-hibernation.sh")).succeeded()
  }

  /// The kernel keeps its clients' sessions saved, and they show on /dev/tpm0 too.
  @Test func savedSessionsOnADeviceAreNeverFlushed() throws {
    let device = try PseudoDevice(named: "tpm0")
    try device.shell(part("saved-sessions.sh")).succeeded()
  }
}
