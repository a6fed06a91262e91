import EnclaveCrypto
import EnclaveSystem

/// What the kernel says of this machine's TPM, whether or not this process could open it.
package enum KernelTPM {
  private static let devices: String = "/sys/class/tpm"
  /// Where the firmware announces a TPM, even if no driver has taken it.
  private static let announcements: [String] = [
    "/sys/firmware/acpi/tables/TPM2", "/sys/bus/acpi/devices/MSFT0101:00", "/sys/bus/platform/devices/MSFT0101:00",
  ]

  /// True only if there definitely is none. Throws where the kernel's word cannot be had.
  package static func isAbsent() throws -> Bool {
    if try ["/dev/tpmrm0", "/dev/tpm0"].contains(where: Files.exists) { return false }
    let hasClass = (try? Files.exists(devices)) == true
    if hasClass, try !Files.list(devices).isEmpty { return false }
    guard Files.isInSysfs(hasClass ? devices : Files.parent(of: devices)) else {
      throw EnclaveError(
        .unavailable, "This process cannot see \(devices), so it cannot tell that the machine has no TPM.",
        hint: "Name the TPM, or `simulator`.")
    }
    guard !announcements.contains(where: { (try? Files.exists($0)) == true }) else {
      throw EnclaveError(
        .unavailable, "The firmware announces a TPM, but the kernel has no working driver for it.",
        hint: "Look for `tpm` in the kernel's log (dmesg).")
    }
    return true
  }
}
