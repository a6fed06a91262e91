extension EnclaveError {
  /// Why something failed, in a form that a program can act on. Later releases may add more.
  public struct Cause: Sendable, Hashable, CustomStringConvertible {
    /// A name for logs, such as `needs-passcode`.
    public let description: String

    /// A module declares the causes of its own failures, so that each front end can word a hint for them.
    package init(_ name: String) { description = name }

    /// The home is locked, and there was no way to ask for the passcode that unlocks it.
    public static let locked: Cause = Cause("locked")
    /// The passcode has not been given since the machine started, and there was no way to ask for it.
    public static let needsFirstUnlock: Cause = Cause("needs-first-unlock")
    /// The passcode is needed, and there was no way to ask for it.
    public static let needsPasscode: Cause = Cause("needs-passcode")
    /// The key's own password is needed, and there was no way to ask for it.
    public static let needsPassword: Cause = Cause("needs-password")
    /// A fingerprint or the system's prompt is needed, and there was no way to ask for it.
    public static let needsPresence: Cause = Cause("needs-presence")
    /// The TPM refused the passcode. The facts have `triesLeft`, where the TPM counts them.
    public static let wrongPasscode: Cause = Cause("wrong-passcode")
    /// The TPM refused the key's password. The facts have `triesLeft`, where the TPM counts them.
    public static let wrongPassword: Cause = Cause("wrong-password")
    /// The TPM takes no guess until the facts' `wait` is over.
    public static let tooManyGuesses: Cause = Cause("too-many-guesses")
    /// The home has no passcode, and what was asked for rests on one.
    public static let noPasscode: Cause = Cause("no-passcode")
    /// The key's passcode was removed from the TPM, so the key will never work again.
    public static let passcodeRemoved: Cause = Cause("passcode-removed")
    /// The facts' `pcrs` no longer hold what the key is bound to.
    public static let pcrChanged: Cause = Cause("pcr-changed")
    /// The key's boot authority has not signed, or the user has not approved, what the PCRs hold now.
    public static let bootNotApproved: Cause = Cause("boot-not-approved")
    /// The user has no fingerprint enrolled.
    public static let noFingerprints: Cause = Cause("no-fingerprints")
    /// The enrolled fingerprints are not those that the key is bound to.
    public static let fingerprintsChanged: Cause = Cause("fingerprints-changed")

    /// The error's own hint says all that there is to say.
    package static let explained: Cause = Cause("explained")
    package static let keyFileForPublicKey: Cause = Cause("key-file-for-public-key")
  }

  /// What is known about a cause. Whatever does not bear on it is nil or empty.
  public struct Facts: Sendable, Hashable {
    /// The name of the key, if it has one.
    public let keyName: String?
    /// How many wrong guesses the TPM will still take.
    public let triesLeft: Int?
    /// The longest that it takes, with the machine on, until the TPM takes a guess again.
    public let wait: Duration?
    /// The PCRs that changed.
    public let pcrs: [Int]

    package init(keyName: String? = nil, triesLeft: Int? = nil, wait: Duration? = nil, pcrs: [Int] = []) {
      self.keyName = keyName
      self.triesLeft = triesLeft
      self.wait = wait
      self.pcrs = pcrs
    }
  }
}
