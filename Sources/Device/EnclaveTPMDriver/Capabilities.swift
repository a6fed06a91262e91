internal import CEnclaveESAPI
import EnclaveCoding
import EnclaveCrypto

/// A range of handles, by its first byte.
package enum HandleKind: UInt32, Sendable {
  case nvIndex = 0x01
  case loadedSession = 0x02
  case savedSession = 0x03
  case transient = 0x80
  case persistent = 0x81
}

/// Who made a TPM.
package struct TPMIdentity: Sendable {
  package let manufacturer: String
  package let firmwareVersion: String
  /// Whether it is a program: a simulator, as swtpm is behind a virtual machine's device too, or a virtual TPM.
  package let isSoftware: Bool
  /// Whether it calls itself a cloud's or a hypervisor's TPM.
  package let isVirtual: Bool

  /// Microsoft also makes Pluton, which is a chip, so its name alone tells nothing.
  fileprivate static func isVirtual(manufacturer: String, model: String) -> Bool {
    ["AMZN", "GOOG", "VMW"].contains(manufacturer) || model.hasPrefix("vTPM") || model.hasPrefix("IoTSoftwareTPM")
  }
}

/// What a TPM's owner has set, and the state of its defence against guessing.
package struct TPMState: Sendable {
  package let hasOwnerPassword: Bool
  package let hasEndorsementPassword: Bool
  package let hasLockoutPassword: Bool
  package let isLockedOut: Bool
  package let failedTries: Int
  package let maximumTries: Int
  /// How long the TPM must run to forgive one wrong try.
  package let recoveryInterval: Duration
  /// How long it must run to take the lockout password again after a wrong one. Zero means until a reboot.
  package let lockoutRecovery: Duration

  package var triesLeft: Int { max(maximumTries - failedTries, 0) }
}

extension TPM {
  package func handles(_ kind: HandleKind) throws -> [UInt32] {
    try inquire("list its handles") { try $0.handles(kind) }
  }

  package func identity() throws -> TPMIdentity {
    // TPM_PT_MANUFACTURER, four vendor strings, the vendor's type, and two words of firmware version.
    let values = try properties(from: 0x105, count: 8)
    func text(_ word: UInt32) -> String {
      let bytes = Fields.bytes(of: word).filter { (0x21...0x7E).contains($0) }
      return String(decoding: bytes, as: UTF8.self)
    }
    let isVirtual = TPMIdentity.isVirtual(manufacturer: text(values[0]), model: values[1...4].map(text).joined())
    return TPMIdentity(
      manufacturer: text(values[0]),
      firmwareVersion: values[6...7].map { "\($0 >> 16).\($0 & 0xFFFF)" }.joined(separator: "."),
      isSoftware: address.isSoftware || isVirtual || (text(values[0]) == "IBM" && text(values[1]) == "SW"),
      isVirtual: isVirtual)
  }

  package func state() throws -> TPMState {
    // TPM_PT_PERMANENT up to TPM_PT_LOCKOUT_RECOVERY. Those between count handles, which other programs keep changing.
    let values = try properties(from: 0x200, count: 18, ignoring: 1..<14)
    return TPMState(
      hasOwnerPassword: values[0] & 1 != 0, hasEndorsementPassword: values[0] & 2 != 0,
      hasLockoutPassword: values[0] & 4 != 0, isLockedOut: values[0] & 0x200 != 0,
      failedTries: Int(clamping: values[14]), maximumTries: Int(clamping: values[15]),
      recoveryInterval: .seconds(values[16]), lockoutRecovery: .seconds(values[17]))
  }

  package func supportsP256() throws -> Bool {
    try inquire("list its curves") { esapi in
      try esapi.capability(TPM2_CAP_ECC_CURVES, from: UInt32(TPM2_ECC_NIST_P256), count: 1) {
        $0.eccCurves.count > 0 && $0.eccCurves.eccCurves.0 == TPM2_ECC_NIST_P256
      }.value
    }
  }

  /// Exactly `count` values, with zero for any that this TPM does not report, and at the positions that are ignored.
  private func properties(from first: UInt32, count: UInt32, ignoring: Range<UInt32> = 0..<0) throws -> [UInt32] {
    let action = "describe itself"
    let values: [UInt32?] = try inquire(action) { esapi in
      let found = try esapi.list(TPM2_CAP_TPM_PROPERTIES, in: first..<first + count, key: \.property) {
        elements(of: $0.tpmProperties.tpmProperty, count: $0.tpmProperties.count, as: TPMS_TAGGED_PROPERTY.self)
      }
      return (0..<count).map { place in
        ignoring.contains(place) ? nil : found.first { $0.property == first + place }?.value
      }
    }
    // In failure mode a TPM answers every question with its maker's name, and zeros would read as facts.
    guard values[0] != nil else { throw EnclaveError(returnCode: 0x101, action: action, address: address) }
    return values.map { $0 ?? 0 }
  }
}

extension ESAPI {
  func handles(_ kind: HandleKind) throws -> [UInt32] {
    let first = kind.rawValue << 24
    // Sessions are listed under either of their two prefixes, so only the low bytes give the position.
    func position(_ handle: UInt32) -> UInt32 { first | handle & 0xFF_FFFF }
    return try list(TPM2_CAP_HANDLES, in: first..<first + 0x100_0000, key: position) {
      elements(of: $0.handles.handle, count: $0.handles.count, as: UInt32.self)
    }
  }

  fileprivate func list<Element>(
    _ kind: TPM2_CAP, in range: Range<UInt32>, key: (Element) -> UInt32, read: (TPMU_CAPABILITIES) -> [Element]
  ) throws -> [Element] {
    var (found, next): ([Element], UInt32) = ([], range.lowerBound)
    while next < range.upperBound {
      let page = try capability(kind, from: next, count: min(range.upperBound - next, 128), read: read)
      found += page.value
      guard page.hasMore, let last = page.value.last.map(key), (next..<range.upperBound).contains(last) else { break }
      next = last + 1
    }
    return found
  }

  fileprivate func capability<Value>(
    _ kind: TPM2_CAP, from first: UInt32, count: UInt32, read: (TPMU_CAPABILITIES) -> Value
  ) throws -> (value: Value, hasMore: Bool) {
    var more: TPMI_YES_NO = 0
    let value = try receive {
      Esys_GetCapability(context, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, kind, first, count, &more, &$0)
    } read: { (output: inout TPMS_CAPABILITY_DATA) in
      guard output.capability == kind else { throw TPM.impossibleAnswer }
      return read(output.data)
    }
    return (value, more != 0)
  }
}

/// The first `count` elements of a C array, which Swift imports as a tuple.
func elements<Tuple, Element>(of array: Tuple, count: UInt32, as type: Element.Type) -> [Element] {
  withUnsafeBytes(of: array) { Array($0.bindMemory(to: type).prefix(Int(clamping: count))) }
}
