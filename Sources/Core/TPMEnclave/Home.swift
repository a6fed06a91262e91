import EnclaveCoding
import EnclaveSystem

/// Where everything is in a home. No other code spells these paths; docs/reference/formats.md lists them.
package struct Home: Sendable {
  package static let keySuffix: String = ".pem"

  /// Stands in where there is no home. Nothing beneath it can be read or written, or be taken for absent.
  static let none: Home = Home(absolute: "/dev/null", isSimulators: false)

  /// Absolute.
  package let path: String
  /// The simulator has a store of its own, so that its keys never pass for a real TPM's.
  private let isSimulators: Bool

  /// With no `path`, the home of this task, or else of this user.
  package init(_ path: String?, isSimulators: Bool = false) throws {
    self.path = try Files.absolute(path ?? Self.defaultPath())
    self.isSimulators = isSimulators
  }

  /// The folder that holds what belongs to one TPM.
  var store: String { isSimulators ? simulatorStore : path }

  var keys: String { "\(store)/keys" }

  func key(named name: String) -> String { "\(keys)/\(name)\(Self.keySuffix)" }

  func certificates(ofKey name: String) -> String { "\(keys)/\(name).chain" }
  var passcodeRecord: String { "\(store)/passcode.pem" }

  var passcodeLock: String { "\(store)/.passcode.lock" }

  private var attestationKeys: String { "\(store)/attestation" }

  func attestationKey(under parentName: [UInt8]) -> String { "\(attestationKeys)/\(parentName.suffix(16).hex).pem" }

  package var keychain: String { "\(store)/keychain.sqlite" }

  package var rememberedVaults: String { "\(store)/vaults" }

  package func rememberedVault(_ record: [UInt8]) -> String { "\(rememberedVaults)/\(record.hex).key" }

  /// Holds the throwaway home of a self-test that is running, or was killed.
  var throwawayHomes: String { "\(store)/selftest" }

  /// Held while items are moved out from under a passcode that is about to go.
  package var keychainMoveLock: String { "\(store)/.keychain.lock" }
  var tpmChoice: String { "\(path)/tpm-choice" }
  var simulatorState: String { "\(simulatorStore)/tpm" }

  /// The same home, as it is with the simulator or with any other TPM.
  func seen(bySimulator: Bool) -> Home { Home(absolute: path, isSimulators: bySimulator) }

  /// The files and folders that hold keys, whichever TPM is in use.
  var placesOfKeys: [String] {
    let real = seen(bySimulator: false)
    return [
      real.keys, real.passcodeRecord, real.keychain, real.keychain + "-journal", real.rememberedVaults,
      real.attestationKeys, simulatorStore,
    ]
  }

  /// Whether anything was stored for a TPM other than the simulator.
  func hasStoreOfItsOwn() throws -> Bool {
    let real = seen(bySimulator: false)
    return try [real.passcodeRecord, real.keychain].contains(where: Files.exists)
      || [real.keys, real.rememberedVaults].contains { try Files.exists($0) && !Files.list($0).isEmpty }
  }

  private var simulatorStore: String { "\(path)/simulator" }

  private init(absolute path: String, isSimulators: Bool) {
    self.path = path
    self.isSimulators = isSimulators
  }

  /// The one file that is the user's, and no home's.
  static var loginSetting: String? { userFolder.map { "\($0)/.config/enclave/login" } }

  private static var userFolder: String? { Environment.value("HOME") ?? Account.homeDirectory }

  private static func defaultPath() throws -> String {
    if let current = Enclave.current, current.agent == nil { return current.home }
    if let home = Environment.value("ENCLAVE_HOME") { return home }
    // The XDG specification says to ignore a relative path.
    if let data = Environment.value("XDG_DATA_HOME"), data.hasPrefix("/") { return "\(data)/enclave" }
    guard let user = userFolder else {
      throw EnclaveError(
        .invalidArgument, "This user has no home folder to keep keys in.", cause: .noHome, hint: "Set ENCLAVE_HOME.")
    }
    return "\(user)/.local/share/enclave"
  }
}
