// swift-tools-version: 6.2

import PackageDescription

/// The folders of Sources. docs/reference/architecture.md says which may import which, and LayerTests holds them to it.
enum Layer: String {
  case base = "Base"
  case protocols = "Protocols"
  case device = "Device"
  case core = "Core"
  case features = "Features"
  case adapters = "Adapters"
  case services = "Services"
  case testing = "Testing"
  case programs = "Programs"
}

/// The folders of Tests that hold Swift. Tests/README.md says what goes where.
enum TestKind: String {
  case unit = "Unit"
  case integration = "Integration"
  case compatibility = "Compatibility"
  case fuzz = "Fuzz"
}

let strict: [SwiftSetting] = [.treatAllWarnings(as: .error), .enableUpcomingFeature("MemberImportVisibility")]

func module(_ layer: Layer, _ name: String, _ dependencies: [Target.Dependency], resources: [Resource]? = nil) -> Target
{
  .target(
    name: name, dependencies: dependencies, path: "Sources/\(layer.rawValue)/\(name)", resources: resources,
    swiftSettings: strict)
}

// Libraries are linked by name: a `pkgConfig` entry warns every user who lacks that library, needed or not.
func shim(_ layer: Layer, _ name: String, _ dependencies: [Target.Dependency] = [], linking libraries: [String] = [])
  -> Target
{
  .target(
    name: name, dependencies: dependencies, path: "Sources/\(layer.rawValue)/\(name)",
    linkerSettings: libraries.map { .linkedLibrary($0) })
}

func program(_ layer: Layer, _ name: String, _ dependencies: [Target.Dependency]) -> Target {
  .executableTarget(
    name: name, dependencies: dependencies, path: "Sources/\(layer.rawValue)/\(name)", swiftSettings: strict)
}

func tests(_ kind: TestKind, _ name: String, _ dependencies: [Target.Dependency], exclude: [String] = []) -> Target {
  .testTarget(
    name: name, dependencies: dependencies, path: "Tests/\(kind.rawValue)/\(name)", exclude: exclude,
    swiftSettings: strict)
}

let package: Package = Package(
  name: "swift-tpm-enclave",
  products: [
    .library(name: "EnclaveCrypto", targets: ["EnclaveCrypto"]),
    .library(name: "TPMEnclave", targets: ["TPMEnclave"]),
    .library(name: "EnclaveTesting", targets: ["EnclaveTesting"]),
    .library(name: "EnclaveWallet", targets: ["EnclaveWallet"]),
    .library(name: "EnclaveKeychain", targets: ["EnclaveKeychain"]),
    .library(name: "EnclaveVault", targets: ["EnclaveVault"]),
    .library(name: "EnclaveSSH", targets: ["EnclaveSSH"]),
    .library(name: "EnclaveAgePlugin", targets: ["EnclaveAgePlugin"]),
    .library(name: "EnclaveSecurity", targets: ["EnclaveSecurity"]),
    .library(name: "EnclaveLocalAuthentication", targets: ["EnclaveLocalAuthentication"]),
    .library(name: "EnclaveVerifier", targets: ["EnclaveVerifier"]),
    .library(name: "EnclavePostgreSQL", targets: ["EnclavePostgreSQL"]),
    .executable(name: "age-plugin-enclave", targets: ["age-plugin-enclave"]),
    .executable(name: "enclave", targets: ["enclave"]),
    .executable(name: "enclave-presenced", targets: ["enclave-presenced"]),
  ],
  targets: [
    shim(.base, "CEnclaveCrypto", linking: ["crypto"]),
    module(.base, "EnclaveCrypto", ["CEnclaveCrypto"]),
    module(.base, "EnclaveCoding", ["EnclaveCrypto"]),
    shim(.base, "CEnclavePKI", ["CEnclaveCrypto"], linking: ["crypto"]),
    module(.base, "EnclavePKI", ["CEnclaveCrypto", "CEnclavePKI", "EnclaveCoding", "EnclaveCrypto"]),
    shim(.base, "CEnclaveSystem"),
    module(.base, "EnclaveSystem", ["CEnclaveSystem", "EnclaveCoding", "EnclaveCrypto"]),
    shim(.base, "CEnclavePrompt"),
    module(.base, "EnclavePrompt", ["CEnclavePrompt", "EnclaveCoding", "EnclaveCrypto", "EnclaveSystem"]),
    shim(.base, "CEnclaveSQLite"),
    module(.base, "EnclaveDatabase", ["CEnclaveSQLite", "EnclaveCoding", "EnclaveCrypto", "EnclaveSystem"]),
    shim(.base, "CEnclaveBus"),
    module(.base, "EnclaveBus", ["CEnclaveBus", "EnclaveCrypto", "EnclaveSystem"]),

    shim(.protocols, "CEnclaveMU", linking: ["tss2-mu"]),
    module(.protocols, "EnclaveTPMStructures", ["CEnclaveMU", "EnclaveCoding", "EnclaveCrypto", "EnclavePKI"]),
    module(.protocols, "EnclaveAge", ["EnclaveCoding", "EnclaveCrypto", "EnclaveSystem"]),
    module(.protocols, "EnclaveAgentProtocol", ["EnclaveCoding", "EnclaveCrypto", "EnclaveSystem"]),
    module(.protocols, "EnclavePresence", ["EnclaveCoding", "EnclaveCrypto", "EnclaveTPMStructures"]),
    module(.protocols, "EnclaveEnrollment", ["EnclaveCoding", "EnclaveCrypto", "EnclavePKI", "EnclaveTPMStructures"]),

    shim(.device, "CEnclaveESAPI", ["CEnclaveMU"], linking: ["tss2-esys", "tss2-sys", "tss2-tctildr", "tss2-rc"]),
    module(
      .device, "EnclaveTPMDriver",
      ["CEnclaveESAPI", "EnclaveCoding", "EnclaveCrypto", "EnclaveSystem", "EnclaveTPMStructures"]),
    module(.device, "EnclaveSimulator", ["EnclaveCoding", "EnclaveCrypto", "EnclaveSystem", "EnclaveTPMDriver"]),

    shim(.device, "CEnclaveFIDO"),
    module(.device, "EnclaveTokenDriver", ["CEnclaveFIDO", "EnclaveCrypto"]),

    module(
      .core, "TPMEnclave",
      [
        "EnclaveAge", "EnclaveAgentProtocol", "EnclaveCoding", "EnclaveCrypto", "EnclaveEnrollment", "EnclavePKI",
        "EnclavePresence",
        "EnclavePrompt", "EnclaveSimulator", "EnclaveSystem", "EnclaveTokenDriver", "EnclaveTPMDriver",
        "EnclaveTPMStructures",
      ]),

    module(
      .features, "EnclaveWallet", ["EnclaveAge", "EnclaveCoding", "EnclaveCrypto", "EnclaveSystem", "TPMEnclave"]),
    module(
      .features, "EnclaveKeychain",
      [
        "EnclaveAge", "EnclaveAgentProtocol", "EnclaveCoding", "EnclaveDatabase", "EnclaveSystem",
        "EnclaveTPMStructures", "TPMEnclave",
      ]),
    module(
      .features, "EnclaveVault",
      ["EnclaveCoding", "EnclaveCrypto", "EnclaveSystem", "EnclaveTPMStructures", "TPMEnclave"]),

    module(
      .adapters, "EnclaveAgent",
      [
        "EnclaveAgentProtocol", "EnclaveCoding", "EnclaveCrypto", "EnclaveKeychain", "EnclavePKI", "EnclaveSystem",
        "TPMEnclave",
      ]),
    // No module here may be called Security or LocalAuthentication: `canImport` would then be true in strangers' code.
    module(.adapters, "EnclaveSecurity", ["EnclaveCoding", "EnclaveCrypto", "EnclaveKeychain", "TPMEnclave"]),
    module(
      .adapters, "EnclaveLocalAuthentication", ["EnclaveKeychain", "EnclaveSecurity", "EnclaveSystem", "TPMEnclave"]),
    module(
      .adapters, "EnclaveSecretService",
      ["EnclaveBus", "EnclaveCoding", "EnclaveCrypto", "EnclaveKeychain", "EnclaveSystem", "TPMEnclave"]),
    module(.adapters, "EnclaveLogind", ["EnclaveBus", "EnclaveSystem", "TPMEnclave"]),
    module(.adapters, "EnclaveSSH", ["EnclaveCoding", "EnclaveCrypto", "EnclaveSystem", "TPMEnclave"]),
    module(
      .adapters, "EnclaveAgePlugin", ["EnclaveAge", "EnclaveCoding", "EnclaveCrypto", "EnclaveSystem", "TPMEnclave"]),

    shim(.services, "CEnclaveCBOR"),
    module(
      .services, "EnclaveVerifier",
      [
        "CEnclaveCBOR", "EnclaveCoding", "EnclaveCrypto", "EnclaveDatabase", "EnclaveEnrollment", "EnclavePKI",
        "EnclaveSystem",
        "EnclaveTPMStructures",
      ]),
    shim(.services, "CEnclavePostgreSQL"),
    module(
      .services, "EnclavePostgreSQL",
      ["CEnclavePostgreSQL", "EnclaveCoding", "EnclaveCrypto", "EnclaveSystem", "EnclaveVerifier"]),
    module(
      .services, "EnclavePresenceService",
      ["EnclaveCoding", "EnclaveCrypto", "EnclavePresence", "EnclaveSystem", "EnclaveTPMStructures"]),

    module(
      .testing, "EnclaveThrowaway",
      [
        "EnclaveCoding", "EnclaveCrypto", "EnclaveSimulator", "EnclaveSystem", "EnclaveTPMDriver",
        "EnclaveTPMStructures",
      ],
      resources: ["swtpm_setup.conf", "swtpm-localca.conf", "swtpm-localca.options"].map {
        .embedInCode("../../../swtpm-config/\($0)")
      }),
    module(
      .testing, "EnclaveTesting",
      [
        "EnclaveAgent", "EnclaveCoding", "EnclaveCrypto", "EnclavePresence", "EnclavePresenceService",
        "EnclaveSimulator",
        "EnclaveSystem", "EnclaveThrowaway", "EnclaveTPMDriver", "EnclaveTPMStructures", "TPMEnclave",
      ]),

    shim(.programs, "CEnclaveProgram", ["CEnclaveSystem"], linking: ["crypto"]),
    shim(.programs, "CEnclaveSharedContext", ["CEnclaveProgram"], linking: ["crypto"]),
    module(.programs, "EnclaveProgram", ["CEnclaveProgram", "EnclaveCrypto", "EnclaveSystem"]),
    module(.programs, "EnclaveCommandLine", ["EnclaveCoding", "EnclaveCrypto"]),
    program(
      .programs, "enclave",
      [
        "CEnclaveSharedContext", "EnclaveAgent", "EnclaveAgePlugin", "EnclaveCoding", "EnclaveCommandLine",
        "EnclaveCrypto",
        "EnclaveEnrollment", "EnclaveKeychain", "EnclaveLogind", "EnclavePKI", "EnclavePostgreSQL",
        "EnclavePresenceService",
        "EnclaveProgram", "EnclaveSecretService",
        "EnclaveSimulator", "EnclaveSSH",
        "EnclaveSystem", "EnclaveThrowaway", "EnclaveTPMDriver", "EnclaveTPMStructures", "EnclaveVault",
        "EnclaveVerifier", "EnclaveWallet", "TPMEnclave",
      ]),
    program(
      .programs, "age-plugin-enclave",
      [
        "CEnclaveSharedContext", "EnclaveAgePlugin", "EnclaveCoding", "EnclaveCommandLine", "EnclaveCrypto",
        "EnclaveProgram", "EnclaveSystem", "EnclaveTPMDriver", "TPMEnclave",
      ]),
    shim(.programs, "CEnclavePAM", linking: ["pam"]),
    program(
      .programs, "enclave-presenced",
      [
        "CEnclavePAM", "EnclaveBus", "EnclaveCoding", "EnclaveCommandLine", "EnclaveCrypto", "EnclavePresence",
        "EnclavePresenceService", "EnclaveProgram", "EnclaveSystem", "EnclaveTPMStructures",
      ]),

    .target(
      name: "EnclaveTestSupport",
      dependencies: [
        "EnclaveCoding", "EnclaveCrypto", "EnclaveSimulator", "EnclaveSystem", "EnclaveTesting", "EnclaveThrowaway",
        "EnclaveTPMDriver", "EnclaveTPMStructures", "TPMEnclave",
      ],
      path: "Tests/Support/EnclaveTestSupport",
      swiftSettings: strict),

    tests(
      .unit, "EnclaveCryptoTests",
      ["CEnclaveCrypto", "EnclaveCoding", "EnclaveCrypto", "EnclavePKI", "EnclaveTestSupport"],
      exclude: ["pyca_oracle.py", "scenarios"]),
    tests(.unit, "EnclaveSystemTests", ["EnclaveCrypto", "EnclavePrompt", "EnclaveSystem", "EnclaveTestSupport"]),
    tests(.unit, "EnclaveAgeTests", ["CEnclaveProgram", "EnclaveAge", "EnclaveCrypto", "EnclaveTestSupport"]),
    tests(.unit, "LayerTests", ["EnclaveTestSupport"]),
    tests(
      .unit, "EnclaveCommandLineTests", ["EnclaveCoding", "EnclaveCommandLine", "EnclaveCrypto", "EnclaveTestSupport"]),

    tests(
      .integration, "TPMEnclaveTests",
      [
        "EnclavePKI", "EnclaveSimulator", "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport", "EnclaveThrowaway",
        "EnclaveTPMDriver", "EnclaveTPMStructures", "TPMEnclave",
      ], exclude: ["scenarios"]),
    tests(
      .integration, "AccessControlTests",
      [
        "CEnclaveMU", "EnclaveCrypto", "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport", "EnclaveTPMStructures",
        "TPMEnclave",
      ], exclude: ["peer", "scenarios"]),
    tests(
      .integration, "EnclaveTestingTests",
      [
        "EnclaveCrypto", "EnclaveSimulator", "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport",
        "EnclaveThrowaway", "TPMEnclave",
      ], exclude: ["scenarios"]),
    tests(
      .integration, "EnclavePresenceTests",
      [
        "enclave", "EnclaveCoding", "EnclaveCrypto", "EnclavePresence", "EnclavePresenceService", "EnclaveSimulator",
        "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport", "EnclaveThrowaway", "EnclaveTPMDriver",
        "EnclaveTPMStructures", "TPMEnclave",
      ], exclude: ["scenarios"]),
    tests(
      .integration, "EnclaveWalletTests",
      ["EnclaveAge", "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport", "EnclaveWallet"]),
    tests(
      .integration, "EnclaveKeychainTests",
      ["enclave", "EnclaveCrypto", "EnclaveKeychain", "EnclaveTesting", "EnclaveTestSupport", "TPMEnclave"],
      exclude: ["scenarios"]),
    tests(
      .integration, "EnclaveVaultTests",
      ["EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport", "EnclaveThrowaway", "EnclaveVault"],
      exclude: ["scenarios"]),
    tests(
      .integration, "AgentTests",
      ["EnclaveKeychain", "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport", "EnclaveWallet", "TPMEnclave"]),
    tests(
      .integration, "AppleAPITests",
      [
        "enclave", "EnclaveKeychain", "EnclaveLocalAuthentication", "EnclaveSecurity", "EnclaveSystem",
        "EnclaveTesting", "EnclaveTestSupport", "TPMEnclave",
      ], exclude: ["scenarios"]),
    tests(
      .integration, "EnrollmentTests",
      [
        "enclave", "EnclaveCoding", "EnclaveCrypto", "EnclaveEnrollment", "EnclavePostgreSQL", "EnclaveTesting",
        "EnclaveTestSupport",
        "EnclaveVerifier", "TPMEnclave",
      ], exclude: ["peer", "scenarios"]),
    tests(
      .integration, "CommandTests",
      [
        "age-plugin-enclave", "enclave", "EnclaveAge", "EnclaveAgePlugin", "EnclaveCoding", "EnclaveCommandLine",
        "EnclaveCrypto", "EnclaveKeychain", "EnclaveSSH", "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport",
        "EnclaveTPMStructures", "EnclaveVault", "EnclaveWallet", "TPMEnclave",
      ], exclude: ["scenarios"]),
    tests(
      .integration, "ExampleTests",
      [
        "age-plugin-enclave", "enclave", "EnclaveCrypto", "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport",
        "EnclaveThrowaway", "TPMEnclave",
      ], exclude: ["scripts"]),

    tests(
      .compatibility, "CompatibilityTests",
      [
        "age-plugin-enclave", "enclave", "EnclaveCrypto", "EnclaveSystem", "EnclaveTesting", "EnclaveTestSupport",
        "EnclaveTPMStructures", "TPMEnclave",
      ]),

    // A test target, though it holds no test: it imports with `@testable`, which would fail a release build.
    tests(
      .fuzz, "EnclaveFuzzing",
      [
        "CEnclaveMU", "enclave", "EnclaveAge", "EnclaveAgent", "EnclaveAgentProtocol", "EnclaveAgePlugin",
        "EnclaveBus", "EnclaveCoding", "EnclaveCommandLine", "EnclaveCrypto", "EnclaveEnrollment", "EnclaveKeychain",
        "EnclavePKI", "EnclavePresence", "EnclaveSecretService", "EnclaveSSH", "EnclaveSystem", "EnclaveTPMDriver",
        "EnclaveTPMStructures", "EnclaveVault", "EnclaveVerifier", "EnclaveWallet", "TPMEnclave",
      ]),
    tests(.fuzz, "FuzzTests", ["EnclaveCrypto", "EnclaveFuzzing", "EnclaveTestSupport"]),

    .executableTarget(
      name: "enclave-benchmark",
      dependencies: [
        "EnclaveCrypto", "EnclavePostgreSQL", "EnclaveSecurity", "EnclaveTesting", "EnclaveVault", "EnclaveVerifier",
        "TPMEnclave",
      ],
      path: "Benchmarks/API", swiftSettings: strict),
  ],
  swiftLanguageModes: [.v6]
)
