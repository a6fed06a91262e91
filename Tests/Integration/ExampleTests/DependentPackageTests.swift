import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

/// Builds packages that depend on this one, as its users do. They take turns in one build folder, so that the library
/// is compiled once for all of them. It cannot be our own build folder, which the running `swift test` has locked.
@Suite(.serialized) struct DependentPackageTests {
  /// The pages whose Swift is run, each as the program of that name.
  let pages = [
    "Readme": "README.md", "Porting": "docs/porting.md", "Access": "docs/access-control.md",
    "Wallets": "docs/wallets.md", "Secrets": "docs/keychain.md", "Notes": "docs/vault.md",
    "Enrolling": "docs/enrollment.md",
  ]
  let workspace = "\(buildDirectory)/dependents"

  @Test func theExamplePackagePassesItsTests() throws {
    let report = try swift("test", "\(repositoryRoot)/Examples/Receipts")
    #expect(report.contains("Executed 1 test, with 0 failures"), "\(report)")
    #expect(report.contains("Test run with 2 tests"), "\(report)")
  }

  @Test func theWalletAppRescuesItsSeedOnAnotherTPM() throws {
    _ = try swift("build", "\(repositoryRoot)/Examples/SeedWallet")
    let (first, second, scratch) = (try SoftwareTPM(), try SoftwareTPM(), try Scratch())
    let askpass = try scratch.write("ask", "#!/bin/sh\necho sesame\n", mode: 0o700)
    func app(_ tpm: SoftwareTPM, _ words: String...) throws -> RunResult {
      let environment = tpm.environment.merging(["ENCLAVE_ASKPASS": askpass]) { $1 }
      return try run(
        ["\(workspace)/build/debug/seed-wallet"] + words, environment: environment, directory: scratch.path)
    }
    try app(first, "new", "wallet", "key").succeeded()
    let seed = try app(first, "reveal", "wallet").succeeded().text
    #expect(try run(["age", "-d", "-i", "key", "wallet"], directory: scratch.path).output.hex + "\n" == seed)
    #expect(try app(second, "reveal", "wallet").errors.contains("another machine"))
    try app(second, "rescue", "wallet", "key").succeeded()
    #expect(try app(second, "reveal", "wallet").text == seed)
  }

  @Test func theSwiftInTheDocumentsRuns() throws {
    var programs: [String: String] = [:]
    var tests = ""
    for (name, page) in pages {
      let blocks = try Document(page).blocks("swift").filter { !$0.hasPrefix(".") }
      programs[name] = blocks.filter { !$0.contains("@Test") }.joined()
      tests += blocks.filter { $0.contains("@Test") }.joined()
      try write(programs[name] ?? "", to: "Sources/\(name)/main.swift")
    }
    tests += try Document("docs/testing.md").blocks("swift").filter { $0.contains("@Test(.softwareTPM)") }.joined()
    try write(tests, to: "Tests/PageTests/PageTests.swift")
    try write(manifest(), to: "Package.swift")

    let report = try swift("test", "\(workspace)/DocumentSnippets")
    #expect(report.contains("Test run with \(tests.ranges(of: "@Test").count) test"), "\(report)")
    for (name, code) in programs {
      let tpm = try SoftwareTPM(endorsementCertificate: name == "Enrolling")
      defer { tpm.stop() }
      let environment = name == "Enrolling" ? try tpm.environmentWithRoots() : tpm.environment
      let output = try run(["\(workspace)/build/debug/\(name)"], environment: environment).succeeded().text
      #expect(!output.isEmpty && output == Document.promisedOutput(of: code))
    }
  }

  /// A manifest around the two lines that the README tells users to add to theirs.
  private func manifest() throws -> String {
    let lines = try Document("README.md").blocks("swift")
    let package = try #require(lines.first { $0.hasPrefix(".package") })
    let product = try #require(lines.first { $0.hasPrefix(".product") })
    let others = ["Wallet", "Keychain", "Vault", "Verifier"].map {
      product.replacing("TPMEnclave", with: "Enclave\($0)")
    }
    return """
      // swift-tools-version: 6.2
      import PackageDescription

      let package = Package(
        name: "DocumentSnippets",
        dependencies: [\(package.replacing("\"../swift-tpm-enclave\"", with: repositoryRoot.debugDescription))],
        targets: \(pages.keys.sorted()).map { .executableTarget(name: $0, dependencies: [\(product), \(others.joined(separator: ", "))]) }
          + [.testTarget(name: "PageTests", dependencies: [\(product.replacing("TPMEnclave", with: "EnclaveTesting"))])])
      """
  }

  /// Leaves an unchanged file alone, so that it is not compiled again.
  private func write(_ text: String, to name: String) throws {
    let path = "\(workspace)/DocumentSnippets/\(name)"
    guard (try? Files.read(path, limit: 1 << 20)) != Data(text.utf8) else { return }
    try Files.createDirectory(Files.parent(of: path))
    try Files.write(Data(text.utf8), to: path, mode: 0o644, replacing: true)
  }

  private func swift(_ verb: String, _ package: String) throws -> String {
    // Toolchain managers and SwiftPM's caches live in the real home. The key store must not.
    var environment = ["ENCLAVE_HOME": "\(workspace)/unused-home"]
    environment["HOME"] = Environment.value("HOME")
    let result = try run(
      ["swift", verb, "--package-path", package, "--scratch-path", "\(workspace)/build"],
      environment: environment, timeout: .seconds(900))
    let report = result.text + result.errors
    try #require(result.status == 0, "\(report)")
    #expect(!report.contains("warning:"), "\(report)")
    return report
  }
}
