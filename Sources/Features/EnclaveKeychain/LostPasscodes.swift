import EnclaveTPMStructures

/// Asks the TPM once for each passcode whether it is gone.
final class LostPasscodes {
  private var answers: [[UInt8]: Bool] = [:]

  func includes(_ key: EnclaveKey) throws -> Bool {
    guard let passcode = key.pinnedIndices?.passcode.name else { return false }
    let answer = try answers[passcode] ?? key.hasLostPasscode()
    answers[passcode] = answer
    return answer
  }
}
