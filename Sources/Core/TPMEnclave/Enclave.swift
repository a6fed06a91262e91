@_exported import EnclaveCrypto
import EnclaveSimulator
import EnclaveSystem
import EnclaveTPMDriver
import FoundationEssentials

/// A TPM, and the folder in which its keys are kept.
///
/// An `Enclave` holds no connection: each operation opens its own, so one value can be shared and kept for ever.
public struct Enclave: Sendable {
  /// The enclave of this task: `SecureEnclave` uses it, and `open` takes its defaults from it before the variables.
  @TaskLocal public static var current: Enclave?
  private static let isUnderTest: Monitor<Bool> = Monitor(false)

  /// The TPM: a TCTI string, or `simulator`.
  public let tpm: String
  /// The absolute path of the home folder.
  public let home: String
  /// Nil for the usual place, where the service must run as root.
  package let presenceSocket: String?
  package let timeout: Duration
  /// Where to keep what lasts until a reboot, in place of the machine's own places. A throwaway TPM has its own.
  package var privateRuntimeDirectory: String? =
    current?.privateRuntimeDirectory ?? Environment.value("ENCLAVE_RUNTIME_DIR")
  /// Nil for the simulator, whose address is known only once it runs.
  private let address: TPMAddress?

  /// Chooses a TPM and a home, and touches neither. There is never a silent fall-back to software.
  ///
  /// - Parameters:
  ///   - tpm: A TCTI string, or `simulator` for a software TPM kept in the home. The default is `ENCLAVE_TPM`, else
  ///     `device:/dev/tpmrm0`.
  ///   - home: The default is `ENCLAVE_HOME`, else `$XDG_DATA_HOME/enclave`, else `~/.local/share/enclave`.
  ///   - presenceSocket: The presence service's socket, which is then trusted whoever runs it. The default is
  ///     `ENCLAVE_PRESENCE_SOCKET`, else `/run/enclave/presence.sock`.
  ///   - timeout: How long to wait for the TPM to come free, and for each of its answers.
  public static func open(
    tpm: String? = nil, home: String? = nil, presenceSocket: String? = nil, timeout: Duration = .seconds(30)
  ) throws -> Enclave {
    guard timeout > .zero else {
      throw EnclaveError(.invalidArgument, "The timeout must be longer than zero.", hint: "The default is 30 seconds.")
    }
    let tpm = try tpm ?? defaultTPM()
    let address = tpm == "simulator" ? nil : try TPMAddress(tpm)
    return Enclave(
      tpm: address?.tcti ?? tpm, home: try Files.absolute(home ?? defaultHome()),
      presenceSocket: try (presenceSocket ?? current?.presenceSocket ?? Environment.value("ENCLAVE_PRESENCE_SOCKET"))
        .map(Files.absolute), timeout: timeout, address: address)
  }

  /// Whether the TPM was named as a program, whose keys are only as safe as its files.
  public var isSoftware: Bool { address?.isSoftware ?? true }

  /// The named keys in the home.
  public var keys: KeyStore { KeyStore(enclave: self) }

  /// Makes a key that is stored nowhere. Save its `dataRepresentation`, or it is gone when the value is.
  public func createKey(
    accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all, context: AuthenticationContext? = nil
  ) async throws -> EnclaveKey {
    try await BlockingPool.run { try blocking.createKey(accessControl: accessControl, usage: usage, context: context) }
  }

  /// Reads a key from its `dataRepresentation`. This needs no TPM, so a key of another TPM fails only when used.
  public func key(dataRepresentation: some DataProtocol) throws -> EnclaveKey {
    EnclaveKey(file: try KeyFile(dataRepresentation, describedAs: "The key's data"), name: nil, enclave: self)
  }

  /// The same operations for code that is not `async`. They block the calling thread.
  public var blocking: Blocking { Blocking(enclave: self) }

  /// The blocking forms of an enclave's operations.
  public struct Blocking: Sendable {
    let enclave: Enclave

    /// Makes a key that is stored nowhere.
    public func createKey(
      accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all, context: AuthenticationContext? = nil
    ) throws -> EnclaveKey {
      let file = try enclave.makeKey(named: nil, accessControl: accessControl, usage: usage, context: context)
      return EnclaveKey(file: file, name: nil, enclave: enclave)
    }
  }

  /// Where keys are kept. The simulator has a store of its own, so that its keys never pass for a real TPM's.
  package var store: String { address == nil ? "\(home)/simulator" : home }

  package var simulator: HomeSimulator { HomeSimulator(directory: "\(home)/simulator/tpm") }

  /// Not under XDG_RUNTIME_DIR, so that a login and a cron job of one user agree on it.
  package func runtimeDirectory() throws -> String {
    guard let privateRuntimeDirectory else { return try Files.runtimeDirectory(under: nil) }
    try Files.createDirectory(privateRuntimeDirectory)
    return privateRuntimeDirectory
  }

  package func withTPM<Value>(_ body: (TPM) throws -> Value) throws -> Value {
    try TPM.connect(address ?? TPMAddress(simulator.start(timeout: timeout)), timeout: timeout, body)
  }

  /// Keeps a process that runs tests away from the machine's own TPM, since a task-local does not reach a dispatch
  /// queue or a detached task.
  package static func forbidImplicitDevice() { isUnderTest.withLock { $0 = true } }

  private static func defaultTPM() throws -> String {
    if let current { return current.tpm }
    guard !isUnderTest.withLock({ $0 }) else {
      throw EnclaveError(
        .unavailable, "This process uses a software TPM, but the calling task has none.",
        hint: "In a dispatch queue or a detached task, wrap the call in `Enclave.$current.withValue(tpm.enclave)`.")
    }
    return Environment.value("ENCLAVE_TPM") ?? TPMAddress.defaultDevice
  }

  private static func defaultHome() throws -> String {
    if let home = current?.home ?? Environment.value("ENCLAVE_HOME") { return home }
    // The XDG specification says to ignore a relative path.
    if let data = Environment.value("XDG_DATA_HOME"), data.hasPrefix("/") { return "\(data)/enclave" }
    guard let user = Environment.value("HOME") ?? Account.homeDirectory else {
      throw EnclaveError(
        .invalidArgument, "This user has no home folder to keep keys in.", hint: "Set ENCLAVE_HOME, or pass --home.")
    }
    return "\(user)/.local/share/enclave"
  }
}
