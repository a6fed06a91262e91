import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

/// Builds packages that lie outside the checkout, and depend on this one by the git URL line that the README gives.
/// SwiftPM is stricter with a URL than with a path: it refuses unsafe flags, and sees only what is committed.
///
/// They take turns in one build folder, so that the library is compiled once for all of them, and for later runs. It
/// cannot be our own build folder, which the running `swift test` has locked.
@Suite(.serialized, .enabled(if: Environment.value("ENCLAVE_EXAMPLES") != nil, "`Scripts/test examples` runs these"))
struct DependentPackageTests {
  let workspace = "\(buildDirectory)/dependents"
  let folder: Scratch
  /// The two lines that the README tells users to add to their manifest.
  let packageLine: String
  let productLine: String

  init() throws {
    folder = try Scratch()
    let lines = try Document("README.md").blocks("swift")
    packageLine = try #require(lines.first { $0.hasPrefix(".package(url:") })
    productLine = try #require(lines.first { $0.hasPrefix(".product") })
    try run(["\(UserShell.scripts)/publish.sh", repositoryRoot, "\(workspace)/swift-tpm-enclave.git"]).succeeded()
  }

  @Test func theExamplePackagePassesItsTests() throws {
    let report = try runReadme(ofExample: "Receipts")
    #expect(report.contains("Executed 1 test, with 0 failures"), "\(report)")
    #expect(report.contains("Test run with 2 tests"), "\(report)")
  }

  @Test func theWalletAppRescuesItsSeedOnAnotherTPM() throws {
    let (first, second) = (try SoftwareTPM(), try SoftwareTPM())
    let askpass = ["ENCLAVE_ASKPASS": try folder.write("ask", "#!/bin/sh\necho sesame\n", mode: 0o700)]
    func app(_ tpm: SoftwareTPM, _ words: String...) throws -> RunResult {
      let environment = tpm.environment.merging(askpass) { $1 }
      return try run(["\(workspace)/build/debug/seed-wallet"] + words, environment: environment, directory: folder.path)
    }
    let report = try runReadme(ofExample: "SeedWallet", environment: first.environment.merging(askpass) { $1 })
    let seed = try app(first, "reveal", "my.wallet").succeeded().text
    #expect(report.contains("\n" + seed))
    #expect(
      try run(["age", "-d", "-i", "recovery.txt", "my.wallet"], directory: folder.path).output.hex + "\n" == seed)
    #expect(try app(second, "reveal", "my.wallet").errors.contains("another machine"))
    try app(second, "rescue", "my.wallet", "recovery.txt").succeeded()
    #expect(try app(second, "reveal", "my.wallet").text == seed)
  }

  @Test func theWalletInApplesAPIAsksForItsUser() throws {
    let tpm = try SoftwareTPM()
    let presence = try tpm.startPresence()
    try tpm.enclave("passcode", "set", "--passcode-file", folder.write("passcode", "sesame")).succeeded()
    let report = try runReadme(ofExample: "AppleWallet", environment: tpm.environment)
    func reveal() throws -> RunResult {
      try run(["\(workspace)/build/debug/apple-wallet", "reveal"], environment: tpm.environment)
    }
    try tpm.reboot()
    try tpm.enclave("unlock", "--passcode-file", folder.file("passcode")).succeeded()
    let seed = try reveal().succeeded().text
    #expect(seed.count == 65 && report.contains("\n" + seed) && presence.prompts.count == 2)
    presence.enqueue(.refuse)
    let refused = try reveal()
    #expect(refused.status == 1 && refused.output.isEmpty)
  }

  /// Each page becomes a function of one program, and a file of tests, since linking costs more than all the rest.
  @Test func theSwiftOfEveryPageRuns() throws {
    var programs: [(page: String, code: String)] = []
    var tests = ""
    for (number, page) in try Document.all().enumerated() {
      let blocks = page.blocks("swift")
      for line in blocks where line.hasPrefix(".") {
        #expect([packageLine, productLine].contains(line), "\(page.path)")
      }

      let pageTests = blocks.filter(isTest).joined()
      if !pageTests.isEmpty { try folder.write("Tests/PageTests/Page\(number).swift", pageTests) }
      tests += pageTests

      let code = blocks.filter { !$0.hasPrefix(".") && !isTest($0) }.joined()
      guard !code.isEmpty else { continue }
      try folder.write("Sources/Pages/Page\(programs.count).swift", function("page\(programs.count)", from: code))
      programs.append((page.path, code))
    }
    try #require(programs.contains { $0.page == "README.md" })
    let functions = programs.indices.map { "page\($0)" }.joined(separator: ", ")
    try folder.write("Sources/Pages/main.swift", "try await [\(functions)][Int(CommandLine.arguments[1])!]()\n")
    // The modules with Apple's API are built here, and in this very folder another package has used their aliases.
    try folder.write(
      "Sources/Pages/NoAliases.swift",
      "#if canImport(Security) || canImport(LocalAuthentication)\n#error(\"An alias has leaked.\")\n#endif\n")
    try folder.write("Package.swift", manifest())

    try followBranch(in: ".")
    let report = try build("swift test")
    #expect(report.contains("Test run with \(tests.ranges(of: "@Test").count) test"), "\(report)")
    #expect(report.contains("Executed \(tests.ranges(of: "  func test").count) test"), "\(report)")
    for (number, (page, code)) in programs.enumerated() {
      let enrols = code.contains("EK_ROOTS")
      let tpm = try SoftwareTPM(endorsementCertificate: enrols)
      defer { tpm.stop() }
      let environment = enrols ? try tpm.environmentWithRoots() : tpm.environment
      let result = try run(["\(workspace)/build/debug/Pages", "\(number)"], environment: environment)
      #expect(result.status == 0, "\(page): \(result.errors)")
      #expect(!result.text.isEmpty && result.text == Document.promisedOutput(of: code), "\(page)")
    }
  }

  /// The README's line, with the published working tree in the place of its made-up URL.
  private var dependency: String {
    packageLine.replacing("https://example.org", with: "file://\(workspace)")
  }

  private func isTest(_ block: String) -> Bool { block.contains("@Test") || block.contains("XCTestCase") }

  private func function(_ name: String, from code: String) -> String {
    let lines = code.split(separator: "\n", omittingEmptySubsequences: false)
    let imports = lines.filter { $0.hasPrefix("import ") }
    let body = lines.filter { !$0.hasPrefix("import ") }
    return (imports + ["func \(name)() async throws {"] + body + ["}"]).joined(separator: "\n")
  }

  private func manifest() throws -> String {
    let libraries = try PublicAPI().products.filter { $0 != "EnclaveTesting" }
    let products = libraries.map { productLine.replacing("TPMEnclave", with: $0) }.joined(separator: ", ")
    return """
      // swift-tools-version: 6.2
      import PackageDescription

      let package = Package(
        name: "Pages",
        dependencies: [\(dependency)],
        targets: [
          .executableTarget(name: "Pages", dependencies: [\(products)]),
          .testTarget(name: "PageTests", dependencies: [\(productLine.replacing("TPMEnclave", with: "EnclaveTesting"))]),
        ])
      """
  }

  /// Runs an example's commands on a copy that depends on the URL, since its own path would compile the library again.
  private func runReadme(ofExample name: String, environment: [String: String] = [:]) throws -> String {
    let (original, copy) = ("\(repositoryRoot)/Examples/\(name)", "Examples/\(name)")
    let resolved = try build("swift package --package-path '\(original)' dump-package")
    #expect(resolved.contains("\"path\" : \"\(repositoryRoot)\""), "\(resolved)")

    try build("mkdir -p \(copy); cp -r '\(original)'/* \(copy)")
    let manifest = try folder.text("\(copy)/Package.swift")
    let pathLine = try #require(manifest.firstRange(of: /\.package\(name: "swift-tpm-enclave", path: "[.\/]+"\)/))
    try folder.write("\(copy)/Package.swift", manifest.replacing(manifest[pathLine], with: dependency))
    try followBranch(in: copy)
    return try build(Document("\(copy)/README.md").blocks("sh").joined(), environment: environment)
  }

  /// SwiftPM would stay with the commit that an earlier run left in the build folder.
  private func followBranch(in package: String) throws {
    try build("swift package --package-path \(package) update")
    let published = try build("git --git-dir '\(workspace)/swift-tpm-enclave.git' rev-parse main")
    try #require(try build("git -C '\(workspace)/build/checkouts/swift-tpm-enclave' rev-parse HEAD") == published)
  }

  /// Runs a script that calls SwiftPM, demands that it warns of nothing, and gives all that it said.
  @discardableResult
  private func build(_ script: String, environment: [String: String] = [:]) throws -> String {
    // Toolchain managers and SwiftPM's caches live in the real home. The key store must not.
    var own = ["ENCLAVE_HOME": folder.file("unused-home"), "SWIFTPM_BUILD_DIR": "\(workspace)/build"]
    own["HOME"] = Environment.value("HOME")
    let result = try run(
      strictShell(script), environment: own.merging(environment) { $1 }, directory: folder.path, timeout: .seconds(900))
    let report = result.text + result.errors
    try #require(result.status == 0, "\(report)")
    #expect(!report.contains("warning:"), "\(report)")
    return report
  }
}
