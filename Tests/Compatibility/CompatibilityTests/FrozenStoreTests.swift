import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import Testing

/// What each release stored, in Tests/Frozen, must open in every later one.
struct FrozenStoreTests {
  private static let frozen = "\(repositoryRoot)/Tests/Frozen"
  private static let newVersion = Environment.value("ENCLAVE_FREEZE")

  @Test(arguments: try Files.list(frozen).filter { Int($0) != nil })
  func everythingThatWasStoredOpens(version: String) throws {
    let folder = try Scratch()
    // Git keeps no modes.
    try run(["cp", "-r", "\(Self.frozen)/\(version)/.", folder.path]).succeeded()
    try run(["chmod", "-R", "go=", folder.path]).succeeded()
    #expect(try script("open-\(version).sh", in: folder).text == "All open.\n")
  }

  @Test(.enabled(if: newVersion != nil, "ENCLAVE_FREEZE names no new version"))
  func freezeANewVersion() throws {
    let (folder, target) = (try Scratch(), "\(Self.frozen)/\(Self.newVersion ?? "")")
    try #require(try !Files.exists(target), "What was frozen is never made again.")
    try script("make-\(Self.newVersion ?? "").sh", in: folder)
    try run(["find", folder.path, "-name", "*.lock", "-delete"]).succeeded()
    try run(["cp", "-r", folder.path, target]).succeeded()
  }

  @discardableResult
  private func script(_ name: String, in folder: Scratch) throws -> RunResult {
    let volatile = try Scratch()
    let key = try SoftwareP256Key(scalar: SecretBytes([UInt8](repeating: 7, count: 32)))
    let presence = try ScriptedPresence(socket: volatile.file("presence"), key: key)
    let environment = [
      // Making a version takes age 1.3. Any age can hand a file to the plugin.
      "PATH": "\(buildDirectory):\(repositoryRoot)/.build/age/bin:\(Environment.value("PATH") ?? "")",
      "LC_ALL": "C.UTF-8", "HOME": folder.file("user"), "ENCLAVE_TPM": "simulator",
      "ENCLAVE_HOME": folder.file("home"), "ENCLAVE_RUNTIME_DIR": volatile.path,
      "ENCLAVE_PRESENCE_SOCKET": volatile.file("presence"),
    ]
    defer {
      _ = try? run([enclaveProgram, "simulator", "stop"], environment: environment)
      presence.stop()
    }
    return try run(
      ["bash", "\(Self.frozen)/\(name)"], environment: environment,
      directory: folder.path, timeout: .seconds(600)
    ).succeeded()
  }
}
