import EnclaveCommandLine
import EnclaveSystem
import EnclaveWallet

/// The flags that say how a wallet is rescued.
struct RecoveryChoice {
  private static let out: Parameter = .flag(
    "--recovery-out", value: "FILE", "Make a recovery key, and save it in this new file.", completion: .file)
  private static let recipient: Parameter = .flag(
    "--recovery-recipient", value: "AGE1...", "Recover with an age key that you have. Choose one that is unpublished.")
  private static let none: Parameter = .flag(
    "--no-recovery", "Have no recovery key: without a backup, the contents die with the TPM or the passcode.")

  static let parameters: [Parameter] = [out, recipient, none]
  static let rule: Rule = .atMostOne(parameters)
  static let missing: EnclaveError = EnclaveError(
    .invalidArgument, "A new wallet needs a choice about recovery, for the day when this TPM or the passcode is gone.",
    hint: """
      Add --recovery-out FILE to make a recovery key, --recovery-recipient AGE1... to use an age key that you have, \
      or --no-recovery to rely on backups alone.
      """)

  /// Nil if no flag was given.
  let recovery: Wallet.Recovery?
  let newKeyFile: String?

  init(_ arguments: Arguments) throws {
    newKeyFile = arguments[Self.out]
    guard let newKeyFile else {
      recovery =
        try arguments[Self.recipient].map(Wallet.Recovery.recipient)
        ?? (arguments.has(Self.none) ? .unrecoverable : nil)
      return
    }
    guard newKeyFile != "-", Files.status(of: newKeyFile)?.isRegularFile != false else {
      throw EnclaveError(
        .invalidArgument, "--recovery-out needs a new file, since the key has to be on a disk before the wallet is.",
        hint: "To keep the key elsewhere from the start, make it with age-keygen and use --recovery-recipient.")
    }
    try arguments.home?.requireApartFromKeys(newKeyFile)
    recovery = .newKey(savedTo: newKeyFile)
  }
}
