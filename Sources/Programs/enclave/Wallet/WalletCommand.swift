import EnclaveCoding
import EnclaveCommandLine
import EnclaveWallet
import FoundationEssentials

enum WalletCommand {
  static let command: Command = Command(
    "wallet", "Keep a seed, or any file, bound to this TPM, with a way to rescue it.",
    details: """
      A wallet is one age file that carries its own device key, so 'age -d' with its recovery key opens it too.
      It is readable by you alone. It is only ever replaced whole, and no plaintext reaches the disk. Where a wallet \
      or backup is only read, '-' is standard input. 'update' and 'rekey' keep the text form of --armor.
      The file of --recovery-out is an age identity, readable by you alone, and is on the disk before the wallet is. \
      It has to be new, even with --force, and cannot be a pipe or a device. Neither it nor a wallet may go into the \
      home's keys or simulator folder.
      --expect-key exits 1 before any prompt. A thumbprint may start with a dash, so scripts should write it after an \
      equals sign.
      """,
    subcommands: [
      WalletWritingCommands.create, open, WalletWritingCommands.update, show, WalletWritingCommands.rekey,
      WalletRescueCommands.backup, WalletRescueCommands.restore, WalletRescueCommands.check,
    ])

  private static let open: Command = Command(
    "open", "Write out what a wallet holds.",
    details: """
      Nothing is written unless the whole wallet is authentic. Standard output takes up to 64 MiB that way, and a file \
      made with -o any size; that file is readable by you alone. A terminal gets only plain text.
      Without --stream or -o, more than 64 MiB exits 10. From a damaged wallet, --stream gives the authentic 64 KiB \
      chunks before the damage, and then fails; to a terminal it changes nothing.
      On another TPM it exits 9: use 'wallet restore'. On the same TPM the wallet's file and the passcode are enough, \
      even if the home is gone.
      """,
    parameters: [.wallet, stream, .expectKey, .output, .force, .agent],
    examples: [.init("Open a wallet to a file", "enclave wallet open coins.wallet -o seed.out")],
    action: runOpen)

  private static let show: Command = Command(
    "show", "Describe a wallet: its device key, what it needs, and its ways of rescue.",
    details: """
      It needs no TPM, so nothing that it shows is authenticated.
      It also gives the size, and whether a software TPM holds the key. Take the thumbprint when you make the wallet, \
      and keep it where the wallet's file cannot vouch for it.
      """,
    parameters: [.wallet, .output, .force],
    examples: [
      .init("Describe a wallet", "enclave wallet show coins.wallet"),
      .init("Get the value for --expect-key", "enclave wallet show coins.wallet --json | jq -r .thumbprint"),
    ],
    action: runShow)

  private static let stream: Parameter = .flag(
    "--stream", "Write any size, each piece once it is authentic. Only exit status 0 says that all of it came.")

  private static func runOpen(_ arguments: Arguments) throws {
    let output = try Output(arguments, isSecret: true)
    let path = try arguments.readablePath(.wallet)
    let context = try arguments.context()
    if output.isTerminal {
      let pieces = try arguments.withWallet(path, "Opening") { try $0.openInMemory(context: context) }
      return try output.finish(secret: SecretBytes(joining: pieces))
    }
    if output.isAtomic || arguments.has(stream) {
      try arguments.withWallet(path, "Opening") { try $0.stream(context: context) { try output.write($0) } }
    } else {
      let pieces = try arguments.withWallet(path, "Opening") { try $0.openInMemory(context: context) }
      for piece in pieces { try output.write(piece) }
    }
    try output.finish()
  }

  private static func runShow(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let path = try arguments.readablePath(.wallet)
    let info = try Wallet(path: path, enclave: enclave).info()
    try output.finish(
      report: info.json(file: path, isAuthenticated: false),
      text: Layout.table(info.rows(file: path, in: enclave)) + """

        This is only what the file says of itself: none of it is authenticated until the wallet is opened.

        """)
  }
}

extension Wallet.Info {
  func json(file: String, isAuthenticated: Bool) -> JSON {
    let identity: [(name: String, value: JSON)] = [("file", .string(file)), ("thumbprint", .string(keyThumbprint))]
    let facts: [(name: String, value: JSON)] = [
      ("software", .bool(isSoftware)), ("recoveryKey", .bool(hasRecoveryKey)),
      ("recovery", .array(recovery.map { .string($0.description) })),
      ("secondLock", .bool(hasSecondLock)), ("armored", .bool(isArmored)),
      ("length", contentLength.map(JSON.integer) ?? .null), ("authenticated", .bool(isAuthenticated)),
    ]
    return .object(identity + key.needsAsMembers + facts)
  }

  func rows(file: String, in enclave: Enclave) -> [[String]] {
    let words: [Wallet.RecoveryKind: String] = [
      .recoveryKey: "a recovery key; 'enclave wallet check' proves that yours fits",
      .securityKey: "a security key; 'enclave wallet check --security-key' proves that yours fits",
      .agePlugin: "an age plugin's key; 'age -d' proves that yours fits",
    ]
    let ways = recovery.isEmpty ? ["none, so only a backup can rescue it"] : recovery.compactMap { words[$0] }
    let form =
      (hasSecondLock ? [["Second lock:", "its password, stretched"]] : []) + [
        ["Form:", isArmored ? "armored text" : "binary"]
      ]
    let size = contentLength.map { [["Contents:", "\($0) \($0 == 1 ? "byte" : "bytes")"]] } ?? []
    let identity = [["File:", file.printable], ["Thumbprint:", keyThumbprint]]
    return identity + key.needsAsRows(in: enclave) + [["Held by:", key.holderInWords]] + ways.map { ["Recovery:", $0] }
      + form + size
  }
}
