import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

/// What the pages say apart from their code: layouts, links and lists.
@Suite struct DocumentTests {
  @Test(.softwareTPM) func theKeyFileIsLaidOutAsDescribed() throws {
    let tpm = try SoftwareTPM.current
    let blocks = try PEMBlock.all(in: tpm.enclave.blocking.createKey().dataRepresentation)
    try #require(blocks.map(\.label) == ["TSS2 PRIVATE KEY", "ENCLAVE KEY"])

    let shell = try UserShell(environment: tpm.environment)
    try shell("tpm2_readpublic -Q -c 0x81000001 -o parent").succeeded()
    let parent = Array(try shell.folder.read("parent"))
    let body: [UInt8] = [1, 1, 0, 4, 0x81, 0, 0, 1, 2, 0, UInt8(parent.count)] + parent + [3, 0, 4, 0, 0, 0, 2]
    #expect(try blocks[1].bytes == body + HashAlgorithm.sha256.hash(blocks[0].bytes + body))

    let template = try #require(Document("docs/reference/formats.md").blocks("template").first)
    let hex = template.split(separator: "\n").map { $0.prefix { $0 != " " } }.joined()
    #expect(hex == parent.dropFirst(2).prefix(22).hex + "00000000")
  }

  @Test func theReadmeListsEveryPage() throws {
    let (readme, pages) = (try Document("README.md"), try Document.all().map(\.path).filter { $0.hasPrefix("docs/") })
    try #require(pages.contains("docs/guides/install.md") && pages.contains("docs/reference/cli.md"))
    for page in pages { #expect(readme.text.contains("](\(page))"), "The README does not list \(page).") }
  }

  @Test(arguments: try Document.all() + [Document("Tests/README.md")])
  func everyLinkLeadsSomewhere(page: Document) throws {
    for link in page.text.matches(of: /\]\((?!https:)([^)#]*)#?([^)]*)\)/) {
      let target = link.1.isEmpty ? page.path : "\(Files.parent(of: "./\(page.path)"))/\(link.1)"
      try #require(try Files.exists("\(repositoryRoot)/\(target)"), "It links to \(target).")
      guard !link.2.isEmpty else { continue }
      #expect(try Document(target).anchors.contains(String(link.2)), "It links to \(target)#\(link.2).")
    }
  }

  @Test(arguments: try PublicAPI().products) func theFrontPageCuratesEveryPublicType(product: String) throws {
    let pages = try Document.all().filter { $0.path.hasSuffix("/\(product)/\(product).docc/\(product).md") }
    let page = try #require(pages.first, "\(product) has no front page.")
    #expect(page.text.prefixMatch(of: /# ``(\w+)``\n\n[A-Z]/).map { String($0.1) } == product, "A title and a summary")
    #expect(page.blocks("swift").contains { $0.contains("import \(product)\n") }, "An example")

    let topics = try #require(page.text.split(separator: "\n## Topics\n").dropFirst().first)
    let curated = Set(topics.matches(of: /\n- ``(.+)``/).map { String($0.1) })
    let types = try PublicAPI().topLevelTypes(of: product)
    #expect(!curated.isEmpty && types.subtracting(curated) == [])
    // This also shows that the listing was understood: DocC alone would notice a name that is no type.
    #expect(curated.filter { !$0.contains("/") }.subtracting(types) == [])
  }
}

/// The frozen listing of the Swift API.
struct PublicAPI {
  private let lines: [Substring]

  init() throws {
    let listing = try Files.read("\(repositoryRoot)/Tests/Frozen/swift-api.txt", limit: 1 << 24)
    lines = String(decoding: listing, as: UTF8.self).split(separator: "\n")
    try #require(products.contains("TPMEnclave"))
  }

  var products: [String] { lines.filter { $0.hasPrefix("product ") }.map { String($0.trimmingPrefix("product ")) } }

  func topLevelTypes(of module: String) -> Set<String> {
    let declarations = lines.filter { $0.hasPrefix("\(module): ") }
    let names = declarations.compactMap { $0.firstMatch(of: /\s(?:struct|class|enum|protocol|actor|typealias) (\w+)/) }
    return Set(names.map { String($0.1) })
  }
}
