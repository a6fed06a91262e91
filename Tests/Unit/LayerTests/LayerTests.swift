import EnclaveTestSupport
import Testing

/// Holds the modules to the layers of docs/reference/architecture.md.
struct LayerTests {
  /// The other layers that each may import.
  private static let beneath: [String: Set<String>] = [
    "Base": [],
    "Protocols": ["Base"],
    "Device": ["Base", "Protocols"],
    "Core": ["Base", "Protocols", "Device"],
    "Features": ["Base", "Protocols", "Core"],
    "Adapters": ["Base", "Protocols", "Core", "Features"],
    "Services": ["Base", "Protocols"],
    "Testing": ["Base", "Protocols", "Device", "Core", "Adapters", "Services"],
    "Programs": ["Base", "Protocols", "Device", "Core", "Features", "Adapters", "Services", "Testing"],
  ]
  /// Layers whose modules know nothing of each other.
  private static let solitary: Set<String> = ["Features", "Adapters"]

  /// Apple's LocalAuthentication imports Security.
  private static func isApplesOwnPair(_ module: String, _ imported: String) -> Bool {
    (module, imported) == ("EnclaveLocalAuthentication", "EnclaveSecurity")
  }

  /// Within a layer, a module imports only those that the manifest lists before it.
  private static func violations(in targets: [Target]) -> [String] {
    let shipped = targets.filter { $0.layer != nil }
    return shipped.enumerated().flatMap { position, target in
      target.imports.sorted().filter { name in
        guard let place = shipped.firstIndex(where: { $0.name == name }) else { return true }
        let (own, other) = (target.layer ?? "", shipped[place].layer ?? "")
        return own == other
          ? (solitary.contains(own) && !Self.isApplesOwnPair(target.name, name)) || place > position
          : beneath[own]?.contains(other) != true
      }.map { "\(target.name) imports \($0)" }
    }
  }

  @Test func eachModuleImportsOnlyWhatItsLayerMay() throws {
    let targets = try Target.all.get()
    #expect(Set(targets.compactMap(\.layer)) == Set(Self.beneath.keys))
    #expect(Self.violations(in: targets) == [])
  }

  @Test(arguments: [
    ("EnclaveCrypto", "EnclaveSystem"), ("EnclaveAge", "EnclaveTPMDriver"), ("EnclaveWallet", "EnclaveTPMDriver"),
    ("EnclaveVault", "EnclaveWallet"), ("EnclaveVerifier", "TPMEnclave"), ("TPMEnclave", "EnclaveCommandLine"),
    ("enclave", "EnclaveTestSupport"),
  ])
  func anImportFromTheWrongLayerIsFound(module: String, imported: String) throws {
    var targets = try Target.all.get()
    targets[try #require(targets.firstIndex { $0.name == module })].imports.insert(imported)
    #expect(Self.violations(in: targets).contains("\(module) imports \(imported)"))
  }

  /// The compiler lets a module import one that it does not declare, as long as something else has it built.
  @Test func eachTargetDeclaresWhatItImports() throws {
    for target in try Target.all.get() {
      #expect(target.imports.subtracting(target.dependencies) == [], "\(target.name) imports these undeclared.")
      guard target.layer != nil, !target.name.hasPrefix("CEnclave") else { continue }
      #expect(target.dependencies.subtracting(target.imports) == [], "\(target.name) does not import these.")
    }
  }

  /// A library cannot know which program calls it, so each front end words its own hints.
  @Test func noLibraryNamesAFlagOrACommand() throws {
    let frozen = try run(["cat", repositoryRoot + "/Tests/Frozen/commands.txt"]).succeeded().text
    let flags = Set(frozen.matches(of: /(?:: |, )(--[a-z-]+)/).map(\.1))
    #expect(flags.isSuperset(of: ["--force", "--passcode-file", "--key"]))
    // A flag that is a whole string is an argument for another program.
    let pattern = #"(?<!")(\#(flags.joined(separator: "|")))(?![\w-])|[`']enclave [a-z]"#
    func lines(in layers: [String]) throws -> String {
      try run(["grep", "-rnP", "--include=*.swift", pattern] + layers.map { "\(repositoryRoot)/Sources/\($0)" }).text
    }
    #expect(try lines(in: ["Programs"]).contains("--passcode-file"))
    #expect(try lines(in: Self.beneath.keys.filter { $0 != "Programs" }) == "")
  }

  /// A server that verifies must build on a machine with no TPM stack but the marshalling library.
  @Test func theVerifierLeadsToNoESAPI() throws {
    let targets = try Target.all.get()
    func closure(of name: String) -> Set<String> {
      (targets.first { $0.name == name }?.dependencies ?? []).reduce([name]) { $0.union(closure(of: $1)) }
    }
    #expect(closure(of: "TPMEnclave").contains("CEnclaveESAPI"))
    let verifier = closure(of: "EnclaveVerifier")
    #expect(verifier.contains("CEnclaveMU") && !verifier.contains("CEnclaveESAPI"))
  }
}
