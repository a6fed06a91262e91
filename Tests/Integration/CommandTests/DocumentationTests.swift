import EnclaveCommandLine
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import Testing

@testable import enclave

/// Help, the manual page and the reference, held against the command table.
struct DocumentationTests {
  let paths = CommandPath(root: Program.root).tree
  var runnable: [CommandPath] { paths.filter { $0.command.action != nil } }

  /// The commands of enrollment, in the order in which each one's example feeds the next.
  static let enrollment = [
    "verifier add-token", "enroll request", "verifier challenge", "enroll respond", "verifier accept", "request sign",
    "verifier check ", "verifier check-otp", "verifier list", "verifier revoke",
  ].map { "enclave \($0)" }

  @Test func theReferenceNamesEveryCommandFlagAndVariable() throws {
    let reference = try text(of: "docs/commands.md")
    let sections = reference.split(separator: "\n#")
    let everywhere = try #require(sections.first { $0.hasPrefix("# Everywhere") })
    let shared = Program.root.parameters + [.output, .force]
    for word in shared.map(\.name) + shared.compactMap(\.variable) { #expect(everywhere.contains(word)) }
    for path in runnable {
      let section = try #require(sections.first { $0.hasPrefix("## \(path.title)\n") }, "\(path.title)")
      for parameter in path.command.parameters where parameter.name != "--force" {
        #expect(section.contains(parameter.short ?? parameter.name), "\(path.title) \(parameter.name)")
        guard case .choices(let choices) = parameter.completion else { continue }
        for choice in choices { #expect(reference.contains(choice)) }
      }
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
    #expect(try run([enclaveProgram, "--version"]).text == "enclave 0.1.0\n")
  }

  /// Each runs in a folder that holds whatever it reads and nothing that it writes.
  @Test func theExamplesRun() throws {
    let bench = try Workbench(keys: "release")
    try bench.ok(
      """
      mkdir given; cd given; cp ../release.pub .; cp release.pub peer.pub; cp \(bench.keyFile("release")) release.key
      openssl genpkey \(PeerTests.provider) -algorithm EC -pkeyopt group:P-256 -out server-key.pem
      echo notes > notes.txt; enclave sign -k release notes.txt -o notes.sig
      enclave encrypt -k release notes.txt -o notes.enc
      seq 3 > audit.log; enclave sign -k release --lines audit.log -o audit.sigs
      echo sesame | tee passcode.txt > new.txt; enclave setup --lockout-password-out lockout.txt
      """)
    let apart = ["completions", "wallet", "enclave secret", "enclave vault"] + Self.enrollment
    for line in runnable.flatMap(\.command.examples).map(\.line)
    where !apart.contains(where: { line.contains($0) }) {
      let written = line.split(separator: " -o ").dropFirst().joined()
      let key = try bench.keyFile("release")
      // These two are done once to a TPM, so they get one of their own.
      let isFirstStep = line.hasPrefix("enclave setup") || line.hasPrefix("enclave passcode set")
      guard !isFirstStep else {
        try Workbench().ok("echo sesame > passcode.txt; \(line)")
        continue
      }
      guard !line.hasPrefix("enclave ssh-agent") else {
        try bench.ok("\(line) & until SSH_AUTH_SOCK=agent.sock ssh-add -l; do kill -0 $!; sleep 0.05; done; kill $!")
        continue
      }
      let needsPasscode = line.contains("passcode") || line.contains("lock")
      try bench.ok(
        """
        \(needsPasscode ? "enclave passcode set --passcode-file given/passcode.txt || test $? = 4" : "")
        \(line.hasSuffix("doctor") ? "enclave key delete payments -y; enclave key delete mail -y" : "")
        rm -rf work; cp -r given work; cd work; rm -f \(written)
        \(line.hasSuffix("key create release") ? "rm \(key)" : "cp release.key \(key)")
        \(line.replacing("tail -f", with: "tail").replacing("man -l -", with: "groff -man -Tascii"))
        """)
    }
  }

  @Test func theWalletExamplesRun() throws {
    let bench = try Workbench(promptingFor: "sesame")
    try bench.folder.write("askpass", "#!/bin/sh\necho sesame\n", mode: 0o700)
    let lines = runnable.flatMap(\.command.examples).map(\.line).filter { $0.contains("wallet") }
    try bench.ok(
      """
      export ENCLAVE_ASKPASS=$PWD/askpass; echo seed > seed.txt; echo 'six or more words' > words.txt
      enclave wallet create given seed.txt --recovery-out coins.recovery
      \(lines.map { "rm -f new.*; cp given coins.wallet; \($0)" }.joined(separator: "\n"))
      """)
  }

  @Test func theExamplesOfSecretsAndVaultsRun() throws {
    let bench = try Workbench(promptingFor: "sesame")
    try bench.folder.write(
      "askpass", "#!/bin/sh\ncase $1 in *assphrase*) cat words.txt;; *) echo sesame;; esac\n", mode: 0o700)
    let lines = runnable.flatMap(\.command.examples).map(\.line)
      .filter { $0.contains("enclave secret") || $0.contains("enclave vault") }
    let steps = lines.map { $0.contains("secret delete") ? "\($0); \(lines[0])" : $0 }
    try bench.ok(
      """
      export ENCLAVE_ASKPASS=$PWD/askpass; echo token > notes.txt; echo 'six or more words' > words.txt
      \(steps.joined(separator: "\n"))
      """)
  }

  @Test func theExamplesOfEnrollmentRun() throws {
    let (tpm, folder) = (try SoftwareTPM(endorsementCertificate: true), try Scratch())
    defer { tpm.stop() }
    try folder.write("makers.pem", #require(tpm.endorsementIssuerCertificate))
    let examples = runnable.flatMap(\.command.examples).map(\.line)
    let lines = Self.enrollment.flatMap { command in examples.filter { $0.contains(command) } }
    let script = """
      PATH='\(buildDirectory)':$PATH; enclave key create release; echo notes > notes.txt
      token() { \(python) '\(repositoryRoot)/Examples/enrollment/soft_token.py' "$@"; }
      token new random | sed 's/,vv[a-z]*,/,vvccccfiluij,/' > tokens.csv
      jq '.public_id = "vvccccfiluij"' random > token
      token touch token > otp.txt; token touch token > next-otp.txt
      \(lines.joined(separator: "\n"))
      """
    #expect(lines.count >= Self.enrollment.count)
    try run(["bash", "-euo", "pipefail", "-c", script], environment: tpm.environment, directory: folder.path)
      .succeeded()
  }

  @Test func theReferenceExplainsEveryReason() throws {
    let (source, reference) = (
      try text(of: "Sources/Services/EnclaveVerifier/Refusal.swift"), try text(of: "docs/commands.md")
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

  private func text(of path: String) throws -> String {
    String(decoding: try Files.read("\(repositoryRoot)/\(path)", limit: 1 << 20), as: UTF8.self)
  }
}
