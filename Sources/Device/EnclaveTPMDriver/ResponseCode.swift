internal import CEnclaveESAPI
import EnclaveCrypto

/// A TPM's answer, without the layer that relayed it or the number of the parameter at fault (part 2, 6.6).
package struct ResponseCode: Hashable, Sendable {
  private let value: UInt32

  private init(_ value: UInt32) { self.value = value }

  /// Returns nil where the software stack failed, and not the TPM.
  init?(returnCode: UInt32) {
    let (tpmLayer, managerLayers): (UInt32, ClosedRange<UInt32>) = (0, 11...12)
    let layer = returnCode >> 16
    guard layer == tpmLayer || managerLayers.contains(layer), returnCode & 0x180 != 0 else { return nil }
    value = returnCode & (returnCode & 0x80 == 0 ? 0xFFF : 0xBF)
    // No error has the number zero: this is a success that was damaged.
    if value == 0x80 { return nil }
  }

  package static let wrongValue: Self = Self(0x084)
  package static let badSignature: Self = Self(0x09B)
  package static let pcrChanged: Self = Self(0x128)
  package static let indexUnwritten: Self = Self(0x14A)
  package static let hierarchyDisabled: Self = Self(0x085)
  package static let noSuchHandle: Self = Self(0x08B)
  /// A wrong authValue that counted toward a lockout.
  package static let authorizationFailed: Self = Self(0x08E)
  /// A wrong authValue that did not count.
  package static let badAuthorization: Self = Self(0x0A2)
  package static let notStarted: Self = Self(0x100)
  package static let failureMode: Self = Self(0x101)
  package static let noNVSpace: Self = Self(0x14B)
  package static let handleTaken: Self = Self(0x14C)
  package static let lockout: Self = Self(0x921)
  static let noSessionHandles: Self = Self(0x905)

  /// Whether the TPM found fault with a handle, a session or a parameter, as opposed to its own state.
  package var blamesRequest: Bool { value < 0x100 || value == 0x12F }

  package var isWrongAuthValue: Bool { self == .authorizationFailed || self == .badAuthorization }

  /// YIELDED, TESTING, NV_RATE, RETRY and NV_UNAVAILABLE: the command did not run, and may be sent again.
  var asksForPatience: Bool { [0x908, 0x90A, 0x920, 0x922, 0x923].contains(value) }

  /// OBJECT_MEMORY, SESSION_MEMORY, MEMORY and SESSION_HANDLES.
  var isOutOfSlots: Bool { (0x902...0x905).contains(value) }
}

extension EnclaveError {
  /// What the TPM answered, if this error is its refusal.
  package var response: ResponseCode? { tpmCode.flatMap(ResponseCode.init(returnCode:)) }

  /// Whether the TPM found fault with a parameter. A handle or a session at fault may come from a damaged answer.
  package var blamesParameter: Bool { response != nil && (tpmCode ?? 0) & 0xC0 == 0xC0 }

  /// Describes a failed call in general terms. Callers that know more replace it.
  init(returnCode: UInt32, action: String, address: TPMAddress) {
    let decoded = Tss2_RC_Decode(returnCode).map { String(cString: $0) } ?? "unknown"
    let detail = "0x\(String(returnCode, radix: 16)), \(decoded)"
    func failure(_ message: String, cause: Cause? = nil, hint: String) -> EnclaveError {
      EnclaveError(.unavailable, message, cause: cause, hint: hint, tpmCode: returnCode)
    }
    let tctiLayer: UInt32 = 10
    switch ResponseCode(returnCode: returnCode) {
    case nil where returnCode >> 16 == tctiLayer:
      self = failure(
        "The connection to the TPM at \(address) was lost while trying to \(action).",
        // The kernel reports a context gap as any other I/O error, and there no retry can help.
        hint: address.isDevice
          ? "Try again. If it persists, the kernel's log gives the cause. Error 0x0901 there means that some program "
            + "left a session saved: reboot, or run `tpm2_flushcontext -s`."
          : "Check that the TPM is still running, then try again.")
    case nil:
      self = failure(
        "The TPM at \(address) gave no usable answer when asked to \(action) (\(detail)).",
        hint: "Try again. If it persists, the TPM or the path to it is faulty.")
    case .lockout?:
      self.init(
        .lockedOut, "The TPM is locked out after too many wrong guesses.", cause: .tooManyGuesses,
        hint: "Wait for it to recover, then try again.", tpmCode: returnCode)
    case .notStarted?:
      self = failure(
        "The TPM at \(address) has not been started up.",
        hint: "Start swtpm with `--flags not-need-init,startup-clear`, or run `tpm2_startup -c`.")
    case .failureMode?:
      self = failure("The TPM at \(address) is in failure mode.", hint: "Turn the machine off and on again.")
    case .noNVSpace?:
      self = failure(
        "The TPM has no room left to \(action).",
        hint: "Remove persistent objects or NV indices that nothing uses any more.")
    case let response? where response.asksForPatience || response.isOutOfSlots:
      self = failure("The TPM was too busy to \(action) (\(detail)).", hint: "Try again when other programs are done.")
    default:
      self = failure("The TPM refused to \(action) (\(detail)).", cause: .tpmRefused, hint: "Check the TPM's status.")
    }
  }
}

// The causes for which a front end may have a hint of its own.
extension EnclaveError.Cause {
  package static let saltRefused: Self = Self("salt-refused")
  package static let noTPM: Self = Self("no-tpm")
  package static let tpmRefused: Self = Self("tpm-refused")
}
