import EnclaveCommandLine
import EnclaveTPMStructures
import TPMEnclave

extension Arguments {
  /// The TPM binds a key to any PCR, though some say nothing about how the machine booted.
  func warnOfWeakPCRs(in key: EnclaveKey) {
    guard let pinned = key.pinnedPCRs else { return }
    let resettable: Set<Int> = [16, 23]
    for index in pinned.indices where resettable.contains(index) || Set(pinned.values[index] ?? []).count == 1 {
      let fault = resettable.contains(index) ? "can be reset by any program" : "holds no measurement"
      warn("PCR \(index) \(fault), so binding to it protects little.", hint: "PCR 7 measures Secure Boot's settings.")
    }
  }
}
