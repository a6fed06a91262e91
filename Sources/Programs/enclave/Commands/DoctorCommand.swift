import EnclaveCoding
import EnclaveCommandLine
import EnclaveKeychain
import EnclaveVault
import EnclaveWallet
import TPMEnclave

enum DoctorCommand {
  static let command: Command = Command(
    "doctor", "Check the TPM, the passcode, keys and secrets, and say how to fix what is wrong.",
    details: """
      It loads each key into the TPM, but sends no passcode or password, so it never spends a try. It exits 0 if it \
      has only warnings, and otherwise with the status of the first problem.
      Each finding is ok, a warning or a problem, and the whole report is written in any case. It cannot tell whether \
      you remember a passcode or password.
      It covers the named keys, the keychain, remembered vaults and each WALLET, and starts a salted session on each \
      of their parents. What needs no passcode, password or approval is decrypted too, and none of it is shown.
      """,
    parameters: [wallets, .output, .force],
    examples: [.init("Check that every key still works after a firmware update", "enclave doctor")],
    action: run)

  private static let wallets: Parameter = .list("WALLET", "A wallet to check too.")

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let findings = try enclave.blocking.diagnose { diagnosis in
      try diagnosis.examineKeychain()
      try diagnosis.examineRememberedVaults()
      for path in arguments.all(wallets) { try Wallet(path: path, enclave: enclave).blocking.examine(for: diagnosis) }
    }
    let problems = findings.filter { $0.severity == .problem }
    try output.finish(
      report: ["healthy": .bool(problems.isEmpty), "findings": .array(findings.map(\.json))],
      text: Layout.table(findings.flatMap(\.rows)))
    guard let first = problems.first else { return }
    throw EnclaveError(
      first.code ?? .internalError,
      "The check found \(problems.count == 1 ? "a problem" : "\(problems.count) problems, the first") with: \(first.subject)."
    )
  }
}

extension Finding {
  private var severityName: String {
    switch severity {
    case .fine: "ok"
    case .warning: "warning"
    case .problem: "problem"
    }
  }

  fileprivate var rows: [[String]] {
    [[severityName, subject.printable, message.printable]]
      + (commandHint.map { [["", "", "hint: \($0.printable)"]] } ?? [])
  }

  fileprivate var json: JSON {
    [
      "subject": .string(subject), "severity": .string(severityName), "message": .string(message),
      "hint": JSON(commandHint),
      "code": JSON(code?.description),
    ]
  }
}
