extension EnclaveKey {
  /// How a key's passcode relates to the home in which it is being used.
  enum PasscodeStanding {
    case home
    /// The home has none, and takes this one at its first use.
    case adoptable
    case earlier
    /// The key has no passcode, or the home's record cannot be read, which must not strand the key.
    case unrelated
  }

  var passcodeStanding: PasscodeStanding {
    guard let passcode = file.guards.passcode else { return .unrelated }
    do {
      return try PasscodeRecord.read(from: enclave).map { $0.passcode == passcode ? .home : .earlier } ?? .adoptable
    } catch {
      return .unrelated
    }
  }

  var passcodeRecord: PasscodeRecord? { file.guards.passcode.map { PasscodeRecord(passcode: $0, parent: file.parent) } }

  var passcodeIsGone: EnclaveError {
    EnclaveError(
      .policyNotMet, "Cannot use \(label): the passcode that it depends on has been removed from the TPM.",
      cause: .passcodeRemoved, facts: facts,
      hint: "Nothing can bring it back, not even setting the same passcode again. Make a new key.")
  }
}
