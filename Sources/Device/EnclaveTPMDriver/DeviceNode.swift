import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// A TPM's file in /dev, and what the kernel says about it.
struct DeviceNode {
  let path: String

  /// Whether this really is the kernel's resource manager, whatever its name.
  var isResourceManager: Bool {
    guard let device = Files.status(of: path)?.st_rdev else { return false }
    let (major, minor) = (device >> 8 & 0xFFF, device & 0xFF | device >> 12 & 0xF_FF00)
    return Files.resolved("/sys/dev/char/\(major):\(minor)/subsystem").hasSuffix("/tpmrm")
  }

  /// Why it cannot be used, as far as can be told without opening it.
  var problem: EnclaveError? {
    guard access(path, R_OK | W_OK) != 0 else {
      guard Files.status(of: path)?.isCharacterDevice == false else { return nil }
      return EnclaveError(
        .unavailable, "There is no TPM: \(path.printable) is not a character device.", hint: TPMAddress.spellingHint)
    }
    switch errno {
    case EACCES: return EnclaveError(.unavailable, "This user may not open the TPM at \(path.printable).", hint: wayIn)
    case EPERM:
      return EnclaveError(
        .unavailable, "A device policy keeps this process from the TPM at \(path.printable).",
        hint: "In a systemd unit with DevicePolicy=, add `DeviceAllow=\(path.printable) rw`. "
          + "For a container, pass the device in, and do not just mount it.")
    default: return absence
    }
  }

  private var name: String { path.split(separator: "/").last.map(String.init) ?? "" }

  private var absence: EnclaveError {
    func kernelHas(_ entry: String) -> Bool { path == "/dev/\(name)" && Files.status(of: "/sys/class/\(entry)") != nil }
    if kernelHas("tpmrm/\(name)") || kernelHas("tpm/\(name)") {
      return EnclaveError(
        .unavailable, "The machine has a TPM, but \(path.printable) is hidden from this process.",
        hint: "In a systemd unit, remove PrivateDevices=yes, or add `BindPaths=\(path.printable)` and "
          + "`DeviceAllow=\(path.printable) rw`. For a container, pass the device in.")
    }
    let hint =
      name == "tpmrm0" && kernelHas("tpm/tpm0")
      ? "The machine's TPM is not a 2.0. Its firmware settings, or an update, may make it one."
      : "Turn on the TPM 2.0 in the firmware settings, or pass the device into the container."
    return EnclaveError(.unavailable, "There is no TPM: \(path.printable) does not exist.", cause: .noTPM, hint: hint)
  }

  /// What would get this user past the file's permissions.
  private var wayIn: String {
    guard let status = Files.status(of: path) else { return "Check the permissions of the folders above it." }
    guard status.st_gid != 0, status.st_mode & 0o060 == 0o060 else {
      guard name.hasPrefix("tpmrm") else {
        return
          "Use \(TPMAddress.defaultDevice), which programs can share. This device is kept for one that owns the TPM."
      }
      return "No group may open it. Install tpm2-tss's udev rule, which Debian has in tpm-udev, restart, "
        + "and join its group with `sudo usermod -aG tss $USER`."
    }
    let group = Group(status.st_gid)
    guard let groupName = group.name, !group.isUnmapped else {
      return "Give this process the device's group, by its number outside any container."
    }
    if group.includesThisProcess { return "A security module, or a mount with `nodev`, is in the way." }
    // A user's manager hands its own groups to each service, and outlives the logins of a user who lingers.
    let restart = "`sudo systemctl restart user@\(geteuid()).service`, which ends them all, or a reboot"
    guard !group.includesThisUser else {
      return "This process lacks the `\(groupName)` group, which its user has joined. Log in again. "
        + "The user's services get it only after \(restart)."
    }
    let lingers = Account.name(of: geteuid()).flatMap { Files.status(of: "/var/lib/systemd/linger/\($0)") } != nil
    return "Join the `\(groupName)` group with `sudo usermod -aG \(groupName) $USER`, then log in again. "
      + (lingers
        ? "This user's services get it only after \(restart)."
        : "A system service takes SupplementaryGroups=\(groupName).")
  }
}
