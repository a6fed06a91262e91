import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveWallet

/// A wallet that is about to be written, checked before any other work, and what is said once it has been.
struct WalletTarget {
  let path: String
  let output: Output
  private let arguments: Arguments
  private let recoveryFile: String?
  private let hasPluginRecipient: Bool

  init(existing arguments: Arguments, _ choice: RecoveryChoice? = nil) throws {
    (self.arguments, path, recoveryFile) = (arguments, try arguments.value(of: .wallet), choice?.newKeyFile)
    hasPluginRecipient = choice?.hasPluginRecipient == true
    guard path != "-", Files.status(of: path)?.isPipeOrSocket != true else {
      throw EnclaveError(
        .invalidArgument, "A wallet is written only to a file, so that it can be replaced whole.", hint: "Name a file.")
    }
    // Neither has to exist yet, so `Output` could not know them for what they will be.
    if let report = arguments[.output], [path, recoveryFile ?? path].contains(where: { Files.isSamePlace($0, report) })
    {
      throw EnclaveError(
        .invalidArgument, "-o would put the report in the place of the wallet or its recovery key.",
        hint: "Choose another name.")
    }
    output = try Output(arguments)
  }

  init(new arguments: Arguments, _ choice: RecoveryChoice) throws {
    try self.init(existing: arguments, choice)
    try arguments.requireWritable(path, as: .wallet)
    guard arguments.has(.force) || Files.status(of: path)?.isRegularFile != true else {
      throw EnclaveError(
        .alreadyExists, "The file \(path.printable) exists already.",
        hint: "Choose another name, or add --force to replace it and lose what it holds.")
    }
  }

  func finish(_ info: Wallet.Info) throws {
    arguments.warnOfWeakRules(in: info.key)
    if info.contentLength == 0 {
      arguments.warn(
        "The wallet is empty.", hint: "If whatever fed it failed, put the contents in with 'enclave wallet update'.")
    }
    if hasPluginRecipient {
      arguments.warn(
        "Anyone who knows a recovery recipient can forge a wallet that its key will rescue.",
        hint: "Use a key whose recipient is unpublished, or check what you rescue before you trust it.")
    }
    if let recoveryFile {
      arguments.advise(
        "The recovery key is in \(recoveryFile). With the wallet's file it opens the wallet anywhere, with no passcode.",
        "Move it off this machine, and prove the copy with 'enclave wallet check WALLET --recovery-file COPY'.",
        "Keep a copy of the wallet's file elsewhere too: the key alone holds none of the contents.")
    }
    try output.finish(report: info.json(file: path, isAuthenticated: true))
  }
}
