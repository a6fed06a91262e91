import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Runs the `sh` blocks of every page, and holds their output to their `prints:` comments.
@Suite struct ShellBlockTests {
  /// Pages whose blocks need more than a shell and a TPM. Each one's own test fails if the page gains a block that it
  /// would not run.
  static let runElsewhere = [
    "docs/guides/ssh.md": "SSHRecipeTests", "docs/reference/commands.md": "DocumentationTests",
    "Examples/Receipts/README.md": "DependentPackageTests", "Examples/SeedWallet/README.md": "DependentPackageTests",
    "Examples/AppleWallet/README.md": "DependentPackageTests", "docs/guides/pkcs11.md": "Scripts/test pkcs11",
  ]

  static func pages(needingModernAge: Bool) throws -> [Document] {
    try Document.all().filter { page in
      runElsewhere[page.path] == nil && page.sections("sh").contains { $0.needsModernAge == needingModernAge }
    }
  }

  @Test(arguments: try pages(needingModernAge: false)) func theCommandsWork(page: Document) throws {
    try runSections(page.sections("sh").filter { !$0.needsModernAge }, stage: Self.stage(of: page))
  }

  @Test(.needsModernAge, arguments: try pages(needingModernAge: true))
  func theCommandsForAgeWork(page: Document) throws {
    try runSections(page.sections("sh").filter(\.needsModernAge), stage: "/dev/null")
  }

  /// A stage whose page has moved would be passed over in silence, with its checks.
  @Test func everyStageHasItsPage() throws {
    let stages = try run(["find", "\(UserShell.scripts)/stages", "-type", "f"]).succeeded().text.split(separator: "\n")
    let expected = try Self.pages(needingModernAge: false).map(Self.stage)
    #expect(!stages.isEmpty && Set(stages.map(String.init)).subtracting(expected) == [])
    #expect(try Self.pages(needingModernAge: true).count > 0)
  }

  /// Another fence is no way to keep a command from being run.
  @Test(arguments: try Document.all()) func onlyWhatCannotRunIsFencedOtherwise(page: Document) {
    let needsRootOrADevice =
      /\b(sudo|docker|ykman|tpm2_getekcertificate) |--(passkey|security-key|origin) |(^|\n)(Scripts\/test|\.ci\/run)\b/
    for block in page.fenced {
      switch block.language {
      case "sh", "swift", "json", "template": break
      case "bash": #expect(block.code.contains(needsRootOrADevice), "This can be fenced as sh:\n\(block.code)")
      case "text": #expect(!block.code.contains(/(^|\n)enclave\s/), "This can be fenced as sh:\n\(block.code)")
      default: Issue.record("No test knows the fence '\(block.language)'.")
      }
    }
  }

  private static func stage(of page: Document) -> String {
    "\(UserShell.scripts)/stages/\(page.path.dropLast(".md".count)).sh"
  }

  private func runSections(_ sections: [Document.Block], stage: String) throws {
    let script = sections.map(\.code).joined()
    let (bringsItsOwnTPM, enrols) = (script.contains("enclave simulator "), script.contains("EK_ROOTS"))
    let tpm = bringsItsOwnTPM ? nil : try SoftwareTPM(endorsementCertificate: enrols)
    defer { tpm?.stop() }
    let shell = try UserShell(environment: (enrols ? tpm?.environmentWithRoots() : tpm?.environment) ?? [:])
    defer { if bringsItsOwnTPM { _ = try? shell("enclave simulator stop") } }

    let files = try sections.enumerated().map { number, section in
      try shell.folder.write(".page/\(number)-\(section.heading.replacing("-", with: "_"))", section.code)
    }
    let command = (["\(UserShell.scripts)/run-page.sh", stage] + files).map { "'\($0)'" }.joined(separator: " ")
    let result = try shell(sections.contains(where: \.needsModernAge) ? ModernAge.script(command) : command)
    #expect(try result.succeeded().text == Document.promisedOutput(of: script))
  }
}

extension Document.Block {
  /// Only age 1.3 and later take our recipients.
  fileprivate var needsModernAge: Bool { code.contains("--format age") }
}
