import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

@Suite struct DocumentTests {
  @Test func theReadmesCommandsWorkWithNoTPM() throws {
    let shell = try UserShell()
    defer { _ = try? shell("enclave simulator stop") }
    try runCommands(of: "README.md", in: shell)
  }

  @Test(.softwareTPM) func theExamplesCommandsWork() throws {
    try runCommands(of: "Examples/README.md", in: UserShell(environment: SoftwareTPM.current.environment))
  }

  @Test(.softwareTPM) func theCommandsForARealTPMWorkUnderAnOwnerPassword() throws {
    let shell = try UserShell(environment: SoftwareTPM.current.environment)
    try shell("printf hunter2 > owner-password; tpm2_changeauth -c o file:owner-password").succeeded()
    #expect(try shell("enclave key create first").status == 6)
    try runCommands(of: "docs/real-tpm.md", in: shell)
  }

  @Test(.softwareTPM) func theCommandsOfAccessControlWork() throws {
    try runCommands(of: "docs/access-control.md", in: UserShell(environment: SoftwareTPM.current.environment))
  }

  @Test(.softwareTPM, arguments: ["wallets", "keychain", "vault"]) func theCommandsOfTheGuidesWork(page: String) throws
  {
    try runCommands(of: "docs/\(page).md", in: UserShell(environment: SoftwareTPM.current.environment))
  }

  /// Each block of the page, after the mishap that it is for.
  @Test(
    .softwareTPM,
    arguments: [
      (0, "tpm2_dictionarylockout -s -n 1 -p $(cat lockout-password); sign new-passcode || true", 7),
      (1, "enclave passcode change --passcode-file passcode --new-passcode-file <(echo forgotten)", 5),
      (2, "tpm2_clear -c platform", 9), (3, "rm $ENCLAVE_HOME/passcode.pem", nil),
    ] as [(Int, String, Int32?)])
  func theCommandsOfRecoveryWork(block: Int, mishap: String, status: Int32?) throws {
    let shell = try UserShell(environment: SoftwareTPM.current.environment)
    let sign = "sign() { enclave sign -k payments --passcode-file $1 <<< hello > hello.sig; }\n"
    try shell(
      sign + """
        echo old > passcode; echo new > new-passcode
        enclave setup --lockout-password-out lockout-password
        enclave passcode set --passcode-file passcode
        enclave key create payments --require passcode
        \(mishap)
        """
    ).succeeded()
    if let status { #expect(try shell(sign + "sign passcode").status == status) }

    let blocks = try Document("docs/recovery.md").blocks("sh")
    try #require(blocks.count == 4)
    #expect(try shell(blocks[block]).succeeded().text == Document.promisedOutput(of: blocks[block]))
    if block == 1 {
      try shell("enclave key delete payments -y; enclave key create payments --require passcode").succeeded()
    }
    try shell(sign + "sign \([1, 2].contains(block) ? "new-passcode" : "passcode")").succeeded()
  }

  @Test(.softwareTPM) func theKeyFileIsLaidOutAsDescribed() throws {
    let tpm = try SoftwareTPM.current
    let blocks = try PEMBlock.all(in: tpm.enclave.blocking.createKey().dataRepresentation)
    try #require(blocks.map(\.label) == ["TSS2 PRIVATE KEY", "ENCLAVE KEY"])

    let shell = try UserShell(environment: tpm.environment)
    try shell("tpm2_readpublic -Q -c 0x81000001 -o parent").succeeded()
    let parent = Array(try shell.folder.read("parent"))
    let body: [UInt8] = [1, 1, 0, 4, 0x81, 0, 0, 1, 2, 0, UInt8(parent.count)] + parent + [3, 0, 4, 0, 0, 0, 2]
    #expect(try blocks[1].bytes == body + HashAlgorithm.sha256.hash(blocks[0].bytes + body))

    let template = try #require(Document("docs/formats.md").blocks("template").first)
    let hex = template.split(separator: "\n").map { $0.prefix { $0 != " " } }.joined()
    #expect(hex == parent.dropFirst(2).prefix(22).hex + "00000000")
  }

  @Test func everyLinkLeadsSomewhere() throws {
    let pages = try Files.list("\(repositoryRoot)/docs").filter { $0.hasSuffix(".md") }.map { "docs/\($0)" }
    let readme = try Document("README.md")
    for page in pages { #expect(readme.text.contains("](\(page))"), "The README does not list \(page).") }

    for page in pages + ["README.md", "Examples/README.md", "Examples/enrollment/README.md"] {
      for link in try Document(page).text.matches(of: /\]\((?!https:)([^)#]*)#?([^)]*)\)/) {
        let target = link.1.isEmpty ? page : "\(Files.parent(of: "./\(page)"))/\(link.1)"
        try #require(try Files.exists("\(repositoryRoot)/\(target)"), "\(page) links to \(target).")
        guard !link.2.isEmpty else { continue }
        let anchors = try Document(target).text.matches(of: /\n#+ (.*)/).map {
          $0.1.lowercased().replacing(" ", with: "-").filter { $0.isLetter || $0.isNumber || $0 == "-" }
        }
        #expect(anchors.contains(String(link.2)), "\(page) links to \(target)#\(link.2).")
      }
    }
  }

  private func runCommands(of page: String, in shell: UserShell) throws {
    let script = try Document(page).blocks("sh").joined()
    try #require(script.contains("enclave "))
    #expect(try shell(script).succeeded().text == Document.promisedOutput(of: script))
  }
}
