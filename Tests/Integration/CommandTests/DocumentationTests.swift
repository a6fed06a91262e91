import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import Testing

@testable import EnclaveCommandLine
@testable import enclave

/// Help, the manual page and the reference, held against the command table.
struct DocumentationTests {
  let paths = CommandPath(root: Program.root).tree
  var runnable: [CommandPath] { paths.filter { $0.command.action != nil } }

  let reference = CommandReference(root: CommandPath(root: Program.root), common: [.output, .force])

  /// The commands of enrollment, in the order in which each one's example feeds the next.
  static let enrollment = [
    "verifier add-token", "enroll request", "verifier challenge", "enroll respond", "verifier accept", "request sign",
    "verifier check", "verifier check-otp", "verifier list", "verifier revoke", "verifier rewind", "verifier jwks",
    "verifier admit", "verifier authority", "verifier copy", "verifier passkey",
  ]
  /// Commands that are done once to a TPM.
  static let firstSteps = ["setup", "passcode set"]

  @Test func theReferenceIsCurrent() throws {
    let page = "docs/reference/commands.md"
    if Environment.value("ENCLAVE_UPDATE_REFERENCE") == "1" {
      try Files.write(Array(reference.text.utf8), to: "\(repositoryRoot)/\(page)", mode: 0o644, replacing: true)
    }
    let isCurrent = try text(of: page) == reference.text
    #expect(isCurrent, "\(page) is stale. Run: ENCLAVE_UPDATE_REFERENCE=1 Scripts/test --filter theReferenceIsCurrent")
  }

  /// The frozen listing comes from the released program's help, so it is no echo of the page's renderer.
  @Test func theReferenceExplainsEveryFrozenFlagAndChoice() throws {
    let sections = try text(of: "docs/reference/commands.md").split(separator: /\n##+\s/)
    let everywhere = try #require(sections.first { $0.hasPrefix("Everywhere\n") })
    let flags = try text(of: "Tests/Frozen/commands.txt").split(separator: "\n").compactMap {
      $0.wholeMatch(of: /(enclave(?: [a-z -]+)?): (?:argument \d+ )?((?:-|[A-Z]).*?)(?: (?:=|from) \$?(.+))?/)
    }
    try #require(Set(flags.map { String($0.1) }).contains("enclave key create"))
    for flag in flags {
      let own = flag.1 == "enclave" ? everywhere : try #require(sections.first { $0.hasPrefix("\(flag.1)\n") })
      let isCommon = ["-o, --output FILE", "--force"].contains(flag.2)
      let items = (isCommon ? own + everywhere : own).split(separator: /\n\n|\n(?=- )/)
      let item = try #require(items.first { $0.hasPrefix("- `\(flag.2)`:") }, "\(flag.0)")
      guard let value = flag.3 else { continue }
      #expect(item.split { " \n,.".contains($0) }.contains(value), "\(flag.0)")
    }
  }

  @Test func theConventionsNameEveryVariableAndStatus() throws {
    let (frozen, page) = (try text(of: "Tests/Frozen/commands.txt"), try text(of: "docs/reference/cli.md"))
    let rows = page.split(separator: "\n").filter { $0.hasPrefix("| ") }
    let (variables, errors) = (frozen.matches(of: /\nvariable (\w+)/), frozen.matches(of: /\nerror (\S+) exits (\d+)/))
    try #require(!variables.isEmpty && !errors.isEmpty)
    for variable in variables { #expect(rows.contains { $0.contains("`\(variable.1)`") }, "\(variable.1)") }
    for error in errors {
      #expect(rows.contains { $0.hasPrefix("| \(error.2) |") && $0.contains("`\(error.1)`") }, "\(error.1)")
    }
  }

  /// A flag may come before its command, so whether it takes a value cannot depend on the command.
  @Test func aFlagHasOneShapeEverywhere() {
    let flags = paths.flatMap(\.flags)
    for (name, uses) in Dictionary(grouping: flags, by: \.name) {
      #expect(Set(uses.map { "\($0.short ?? "") \($0.placeholder == nil)" }).count == 1, "\(name)")
    }
    for (short, uses) in Dictionary(grouping: flags, by: \.short) where short != nil {
      #expect(Set(uses.map(\.name)).count == 1)
    }
  }

  @Test func everyCommandHasHelpWithAnExample() throws {
    for path in paths {
      let words = path.title.split(separator: " ").dropFirst().map(String.init)
      let help = try run([enclaveProgram] + words + ["--help"])
      #expect(help.status == 0 && help.text.contains("Usage: \(path.title)") && help.text.contains("Examples:"))
      #expect(try run([enclaveProgram, "help"] + words).text == help.text)
      #expect(path.command.action == nil || path.command.examples.contains { $0.line.contains(path.title) })
    }
    #expect(try run([enclaveProgram, "--version"]).text == "enclave 0.2.0\n")
  }

  /// All that the tests below leave, so a new command's examples are run here unless it is given a place there.
  @Test func theExamplesRun() throws {
    let apart = try Set(examples(of: ["wallet", "secret", "vault"] + Self.enrollment + Self.firstSteps))
    let lines = paths.dropFirst().flatMap(\.command.examples).map(\.line).filter { !apart.contains($0) }
    try Workbench(keys: "release").ok(script("run_key_examples", lines))
  }

  @Test(arguments: firstSteps) func theExamplesOfAFirstStepRun(command: String) throws {
    for line in try examples(of: [command]) { try Workbench().ok("echo sesame > passcode.txt; \(line)") }
  }

  @Test func theWalletExamplesRun() throws {
    try Workbench(promptingFor: "sesame").ok(script("run_wallet_examples", examples(of: ["wallet"])))
  }

  @Test func theExamplesOfSecretsAndVaultsRun() throws {
    try Workbench(promptingFor: "sesame").ok(script("run_secret_examples", examples(of: ["secret", "vault"])))
  }

  @Test func theExamplesOfEnrollmentRun() throws {
    let (tpm, folder) = (try SoftwareTPM(endorsementCertificate: true), try Scratch())
    defer { tpm.stop() }
    try folder.write("makers.pem", #require(tpm.endorsementIssuerCertificate))
    let variables = ["PATH": builtSearchPath, "SOFT_TOKEN": "\(repositoryRoot)/Examples/enrollment/soft_token.py"]
    let command = strictShell(script("run_enrollment_examples", try examples(of: Self.enrollment)))
    try run(command, environment: tpm.environment.merging(variables) { $1 }, directory: folder.path).succeeded()
  }

  @Test func theReferenceExplainsEveryReason() throws {
    let (source, reference) = (
      try text(of: "Sources/Services/EnclaveVerifier/Refusal.swift"), try text(of: "docs/reference/cli.md")
    )
    let reasons = source.matches(of: /= Refusal\("(.*)"\)/).map(\.1)
    #expect(!reasons.isEmpty && reasons.filter { !reference.contains("`\($0)`") } == [])
  }

  @Test func theManualPageFormatsCleanly() throws {
    let page = try run(
      ["groff", "-man", "-Tascii", "-P-cbou", "-ww"], input: run([enclaveProgram, "help", "--man"]).output)
    #expect(page.errors == "")
    for word in runnable.map(\.title) + paths.flatMap(\.flags).map(\.name) { #expect(page.text.contains(word)) }
  }

  /// The examples of these commands and of all beneath them. Each must exist, and have one.
  private func examples(of commands: [String]) throws -> [String] {
    try commands.flatMap { command in
      let tree = try CommandPath(root: Program.root).descending(command.split(separator: " ").map(String.init)).tree
      let lines = tree.flatMap(\.command.examples).map(\.line)
      try #require(!lines.isEmpty, "\(command)")
      return lines
    }
  }

  /// Calls a function of examples.sh with the lines to run.
  private func script(_ function: String, _ lines: [String]) -> String {
    let library = "\(repositoryRoot)/Tests/Integration/CommandTests/scenarios/parts/examples.sh"
    let arguments = lines.map { "'\($0.replacing("'", with: #"'\''"#))'" }
    return "source '\(library)'; \(function) \(arguments.joined(separator: " "))"
  }

  private func text(of path: String) throws -> String {
    String(decoding: try Files.read("\(repositoryRoot)/\(path)", limit: 1 << 20), as: UTF8.self)
  }
}
