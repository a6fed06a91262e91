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

    for page in pages + ["README.md", "Examples/README.md"] {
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
