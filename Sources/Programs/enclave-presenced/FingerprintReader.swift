import EnclaveBus
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem

/// Listens to fprintd during one check. Only PAM approves, but it has one code for most of the reasons not to.
struct FingerprintReader {
  static let mismatch: PresenceDenial = PresenceDenial(.refused, "The fingerprint was not recognised.")

  private static let name: String = "net.reactivated.Fprint"
  private static let absence: PresenceDenial = PresenceDenial(
    .unavailable, "There is no fingerprint reader, or fprintd cannot be reached.")

  private let bus: Bus

  init() throws {
    do {
      bus = try Bus(.system)
      try bus.listen(to: "sender='\(Self.name)',interface='\(Self.name).Device'")
    } catch {
      throw Self.absence
    }
  }

  /// Throws why PAM reached no verdict. It returns only where another program may have had the reader.
  func explainUndecidedCheck(of account: String) throws {
    // The answer also comes after every signal of the check.
    let manager = BusObject(Self.name, "/net/reactivated/Fprint/Manager", interface: "\(Self.name).Manager")
    let devices = (try? bus.call(manager, "GetDevices").body[0].elements().map { try $0.text() }) ?? []
    var (scans, statuses): (Int, Set<String>) = (0, [])
    while let signal = try? bus.receive(until: Deadline(after: .zero)) {
      if signal.member == "VerifyFingerSelected" { scans += 1 }
      if signal.member == "VerifyStatus", let status = try? signal.body[0].text() { statuses.insert(status) }
    }
    // A scan that timed out reports no match too, but only a wrong finger leads to another scan.
    guard scans <= 1 else { throw Self.mismatch }
    guard statuses.isDisjoint(with: ["verify-disconnected", "verify-unknown-error"]) else {
      throw PresenceDenial(.unavailable, "The fingerprint reader failed, or was unplugged.")
    }
    guard !devices.isEmpty else { throw Self.absence }
    guard scans == 0 else { throw PresenceDenial(.unavailable, "No finger was put on the reader in time.") }
    let hasPrint = devices.contains { path in
      let device = BusObject(Self.name, path, interface: "\(Self.name).Device")
      return (try? bus.call(device, "ListEnrolledFingers", .string(account)).body[0].elements().isEmpty) == false
    }
    guard hasPrint else {
      throw PresenceDenial(.notEnrolled, "The user \(account) has no fingerprint enrolled on the reader that is here.")
    }
  }
}
