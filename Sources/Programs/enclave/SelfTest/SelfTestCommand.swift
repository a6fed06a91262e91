import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveTPMDriver
import TPMEnclave

enum SelfTestCommand {
  static let command: Command = Command(
    "selftest", "Try each feature on this machine's TPM, and write a report for a bug.",
    details: """
      It works in a throwaway home, times each TPM command, and spends no try. It first says what it will write to the \
      TPM, and on a terminal asks, unless given --yes. It removes what it made, at its next run if it was killed, but \
      never a storage parent.
      The report has the TPM's maker and firmware, and nothing that tells this machine from another of its kind. Each \
      failure's full message goes to standard error alone. It exits with the status of the first failure.
      A stand-in approves for the user, so no reader or prompt is tried. What needs an owner or endorsement password \
      that was not given is skipped, as are passcodes and passwords during a lockout.
      """,
    parameters: [.yes, .endorsementPasswordFile, .output, .force],
    examples: [.init("Write a report", "enclave selftest --yes -o report.txt")],
    action: run)

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let before = try enclave.blocking.status()
    try announce(before, arguments)

    let (presence, log) = (try StandInPresence(), CommandLog())
    let owner = try arguments.credentials(prompting: .automatic).rememberingPasswordsOfTPM()
    var results: [SelfTest.Outcome] = []
    let cleanUp = Result {
      try CommandLog.$current.withValue(log) {
        let context = AuthenticationContext(credentials: owner)
        try enclave.withThrowawayHome(presenceSocket: presence.socket, context: context) { home in
          results = try SelfTest(in: home, hierarchyPasswords: owner, isLockedOut: before.isLockedOut, log: log).run()
        }
      }
    }
    withExtendedLifetime(presence) {}
    if results.isEmpty { try cleanUp.get() }
    results.append(SelfTest.Outcome("clean up", error: cleanUp.failure, log: log))

    let report = SelfTestReport(
      route: try enclave.address().route, status: before, triesAfter: try? enclave.blocking.status().triesLeft,
      outcomes: results, commands: log.entries)
    try output.finish(report: report.json, text: report.text)
    let failures = results.compactMap { result in result.failure.map { $0.located("In '\(result.name)'") } }
    for failure in failures.dropFirst() { arguments.warn(failure) }
    if let first = failures.first { throw first }
  }

  private static func announce(_ status: Enclave.Status, _ arguments: Arguments) throws {
    let parent =
      status.storageParent == nil
      ? "It will also store a parent key, which stays, as the first 'enclave key create' would."
      : "It will store a parent key, which stays, only if the one that is there proves unfit."
    let notice = """
      The self-test will write three small NV indices to the TPM, for a throwaway passcode, and remove them again. \
      \(parent) It changes no PCR, no password of the TPM and none of your keys.
      """
    if !arguments.has(.yes), arguments.withTerminal({ _ in true }) == true {
      return try arguments.confirm("Go ahead?", warning: notice)
    }
    Diagnostics.write(arguments.has(.json) ? (["notice": .string(notice)] as JSON).text + "\n" : notice + "\n")
  }
}

extension Result {
  fileprivate var failure: EnclaveError? {
    if case .failure(let error) = self { EnclaveError(reporting: error) } else { nil }
  }
}
