import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import TPMEnclave

enum SetupCommand {
  static let command: Command = Command(
    "setup", "Set the TPM's lockout password and its limits on guessing.",
    details: """
      Until a TPM has a lockout password, anyone who can reach it can reset its count of wrong guesses, or clear it. \
      This makes a random one, saves it, and only then sets it. It affects every user and operating system on this \
      machine. Keep the file elsewhere: whoever has it can guess passcodes without limit.
      The limits are 32 tries, one given back every 10 minutes, and a day's wait after a wrong lockout password. A \
      file, pipe or device that exists exits 4, even with --force, and so does a TPM that has a lockout password \
      already. It clears any policy on the lockout hierarchy. The file has no line end, so tpm2-tools takes it too.
      """,
    parameters: [destination, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Do it once for each machine", "enclave setup --lockout-password-out lockout.txt")],
    action: run)

  private static let destination: Parameter = .flag(
    "--lockout-password-out", value: "FILE", "Save the new password in this new file, readable by you alone.",
    completion: .file
  ).required

  private static func run(_ arguments: Arguments) throws {
    let path = try arguments.value(of: destination)
    let output = try Output(arguments)
    let file = try newFile(at: path, arguments)
    var isSaved = false
    do {
      try arguments.enclave().blocking.setUpLockout { password in
        // With no line end, which tpm2-tools would take for part of the password.
        try file.write(password)
        try file.commit()
        isSaved = true
      }
    } catch let error as EnclaveError where isSaved {
      throw error.leading(
        hint: "Keep \(path.printable) unless 'enclave status' says that the lockout password is not set.")
    }
    try output.finish(report: ["lockoutPassword": .bool(true), "file": .string(path)])
  }

  /// Only a file on a disk shows that the password has been kept. A pipe's reader could fail, and lose it.
  private static func newFile(at path: String, _ arguments: Arguments) throws -> AtomicFile {
    guard path != "-" else { throw arguments.path.usageError("\(destination.name) needs the name of a new file.") }
    guard try !Files.exists(path) else {
      throw EnclaveError(
        .alreadyExists, "\(path.printable) exists already, and may hold a password that is in use.",
        hint: "Name a new file. Not even --force replaces this one.")
    }
    // The report would replace the password, or be refused when the TPM had been changed already.
    if let report = arguments[.output], Files.isInside(report, folder: path) {
      throw arguments.path.usageError("-o and \(destination.name) need files of different names.")
    }
    try arguments.requireWritable(path)
    return try AtomicFile(path: path, mode: 0o600, replacing: false)
  }
}

enum LockoutCommand {
  static let command: Command = Command("lockout", "Recover from too many wrong guesses.", subcommands: [reset])

  private static let reset: Command = Command(
    "reset", "Make the TPM forget all wrong guesses.",
    details: """
      It needs the lockout password, if the TPM has one. It tries once: after a single wrong lockout password (exit \
      5), a TPM refuses the right one too for a long while (exit 7).
      A password that starts with hex: or str: is read as tpm2-tools reads it. That program counts a file's last line \
      end as part of the password, and this one does not, so on a terminal it asks before it spends the try.
      """,
    parameters: [.lockoutPasswordFile, .output, .force], rules: [.outputNeedsJSON],
    examples: [
      .init("Use the file that 'enclave setup' wrote", "enclave lockout reset --lockout-password-file lockout.txt")
    ],
    action: runReset)

  /// A script gets the documented reading. A person may not know of it, and has one try a day.
  private static func confirmDroppedLineEnd(_ arguments: Arguments) throws {
    guard let path = arguments[.lockoutPasswordFile], Files.status(of: path)?.isRegularFile == true,
      arguments.withTerminal({ _ in true }) == true
    else { return }
    let saved = try Files.readStoredSecret(Files.resolved(path), limit: 1 << 20)
    guard saved.withoutLineEnd != saved, !saved.isOurLockoutPassword else { return }
    try arguments.confirm(
      "Try it without the line end?",
      warning: """
        \(path.printable) ends in a line end. If tpm2-tools set the password from that file, the line end is part of it: \
        answer no, and give a copy that has one more. A wrong try bars the right password too, often for a day.
        """)
  }

  private static func runReset(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    try confirmDroppedLineEnd(arguments)
    try arguments.enclave().blocking.resetLockout(context: arguments.context())
    try output.finish(report: ["reset": .bool(true)])
  }
}
