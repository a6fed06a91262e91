import EnclaveCommandLine
import EnclaveSystem
import EnclaveWallet

/// The flags that say how a wallet is rescued.
struct RecoveryChoice {
  private static let out: Parameter = .flag(
    "--recovery-out", value: "FILE", "Make a recovery key, and save it in this new file.", completion: .file)
  private static let recipient: Parameter = .flag(
    "--recovery-recipient", value: "AGE1...",
    "Recover with an age1 or age1tag1 key that you have. Choose one that is unpublished.", isRepeatable: true)
  private static let token: Parameter = .flag(
    "--recovery-security-key", "Recover with the FIDO2 token that is plugged in, and its PIN if it has one.")
  static let none: Parameter = .flag(
    "--no-recovery", "Have no recovery key: without a backup, the contents die with the TPM or the passcode.")

  static let parameters: [Parameter] = [out, recipient, token, none, .pinFile]
  static let rules: [Rule] = [out, recipient, token].map { .atMostOne([$0, none]) }
  static let missing: EnclaveError = EnclaveError(
    .invalidArgument, "A new wallet needs a choice about recovery, for the day when this TPM or the passcode is gone.",
    hint: """
      Add --recovery-out FILE to make a recovery key, --recovery-recipient AGE1... to use an age key that you have, \
      --recovery-security-key for a FIDO2 token, or --no-recovery to rely on backups alone.
      """)

  /// Nil if no flag was given.
  let recovery: Wallet.Recovery?
  let newKeyFile: String?

  /// Whether a recipient is of the kind that people hand out.
  let hasPluginRecipient: Bool

  /// `securityKey` is one that the command has made already, since a pipe gives its PIN only once.
  init(_ arguments: Arguments, securityKey: SecurityKey? = nil) throws {
    newKeyFile = arguments[Self.out]
    hasPluginRecipient = arguments.all(Self.recipient).contains(where: Wallet.Recovery.isForPlugin)
    var ways = try newKeyFile.map { [try Self.newKey(savedTo: $0, arguments)] } ?? []
    ways += try arguments.all(Self.recipient).map(Wallet.Recovery.recipient)
    if arguments.has(Self.token) {
      ways.append(.securityKey(try securityKey ?? arguments.securityKey()))
    } else if arguments.has(.pinFile), securityKey == nil {
      throw arguments.path.usageError("--pin-file is for a security key, and none was asked for.")
    }
    recovery = ways.isEmpty && !arguments.has(Self.none) ? nil : .any(of: ways)
  }

  private static func newKey(savedTo newKeyFile: String, _ arguments: Arguments) throws -> Wallet.Recovery {
    guard newKeyFile != "-", Files.status(of: newKeyFile)?.isRegularFile != false else {
      throw EnclaveError(
        .invalidArgument, "--recovery-out needs a new file, since the key has to be on a disk before the wallet is.",
        hint: "To keep the key elsewhere from the start, make it with age-keygen and use --recovery-recipient.")
    }
    try arguments.home?.requireApartFromKeys(newKeyFile)
    return .newKey(savedTo: newKeyFile)
  }
}
