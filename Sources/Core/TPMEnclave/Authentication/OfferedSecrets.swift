import EnclaveTPMStructures

/// The secrets that a user gave for the one thing that is being protected. To ignore one would leave them believing in
/// a secret that nothing asks for.
///
/// A context is no such offer, since one context serves many keys.
package struct OfferedSecrets: OptionSet, Sendable {
  package let rawValue: UInt8

  package init(rawValue: UInt8) { self.rawValue = rawValue }

  package static let password: OfferedSecrets = OfferedSecrets(rawValue: 1)
  package static let passcode: OfferedSecrets = OfferedSecrets(rawValue: 2)

  /// Throws unless each secret has a part in one of `accessControls`. `subject` is what they guard, in mid-sentence.
  package func requireUse(by accessControls: [AccessControl], of subject: String) throws {
    if contains(.password), !accessControls.contains(where: \.rules.hasPassword) {
      throw EnclaveError(
        .invalidArgument, "A password was given, but \(subject) would not need one.", cause: .unusedPassword,
        hint: "Ask for a password in the rules, or give none.")
    }
    if contains(.passcode), !accessControls.contains(where: \.rules.dependsOnPasscode) {
      throw EnclaveError(
        .invalidArgument, "A passcode was given, but \(subject) would not need it.", cause: .unusedPasscode,
        hint: "Ask for the passcode in the rules, or give none.")
    }
  }
}

extension EnclaveError.Cause {
  package static let unusedPassword: Self = Self("unused-password")
  package static let unusedPasscode: Self = Self("unused-passcode")
}
