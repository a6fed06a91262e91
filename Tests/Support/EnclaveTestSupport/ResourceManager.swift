import EnclaveCoding
import EnclaveCrypto
import EnclaveSimulator
import EnclaveSystem
import EnclaveTesting
import EnclaveThrowaway
import Glibc
import Testing

/// A tpm2-abrmd in front of one simulator. It ends with the last reference.
package final class ResourceManager: SimulatorFront {
  private static let busVariable: String = "DBUS_SESSION_BUS_ADDRESS"

  package let tcti: String
  /// What points a child process at the daemon.
  package let environment: [String: String]
  private let folder: TemporaryFolder
  private let process: TetheredProcess

  /// Whether `variables` name a session bus that was made for these daemons. A user's own bus is never taken.
  package static func isRequested(by variables: [String: String] = Environment.forChildren) -> Bool {
    variables[busVariable] != nil && variables[busVariable] == variables["ENCLAVE_ABRMD_BUS"]
  }

  /// `variables` give the bus, and the search paths of the daemon and its TCTI.
  package init(
    for simulator: ThrowawaySimulator, variables: [String: String] = Environment.forChildren, options: [String] = []
  ) throws {
    guard Self.isRequested(by: variables) else { throw EnclaveError(.internalError, "tpm2-abrmd has no private bus.") }
    // A process can join only one session bus, so daemons share it and differ by name.
    let name = "test.Tabrmd\(Files.randomName())"
    let tcti = "tabrmd:bus_type=session,bus_name=\(name)"
    let reach = variables.filter { [Self.busVariable, "PATH", "LD_LIBRARY_PATH"].contains($0.key) }
    self.tcti = tcti
    environment = simulator.environment.mapValues { $0 == simulator.tcti ? tcti : $0 }.merging(reach) { $1 }

    folder = try TemporaryFolder()
    let log = try FileDescriptor.open(folder.path + "/log", flags: O_WRONLY | O_CREAT)
    defer { log.close() }
    let daemon = ["tpm2-abrmd", "--session", "--allow-root", "--dbus-name=\(name)", "--tcti=\(simulator.tcti)"]
    process = try TetheredProcess(["env"] + reach.map { "\($0)=\($1)" } + daemon + options, in: folder, log: log)

    let ping = ["dbus-send", "--session", "--print-reply", "--dest=\(name)", "/", "org.freedesktop.DBus.Peer.Ping"]
    let isReady: Bool? = try Deadline(after: .seconds(60)).poll {
      if try ChildProcess(ping, environment: reach, descriptors: [:]).wait() == 0 { return true }
      return process.child.isRunning ? nil : false
    }
    guard isReady == true else {
      let words = String(decoding: try Files.read(folder.path + "/log", limit: 1 << 20), as: UTF8.self)
      throw EnclaveError(.unavailable, "tpm2-abrmd did not start. \(words.printable)")
    }
  }

  package func stop() { process.kill() }
}

extension ResourceManager {
  /// A daemon for the simulator under Tests/Support/with-abrmd-bus, and otherwise none.
  package static func ifRequested(for simulator: ThrowawaySimulator) throws -> (any SimulatorFront)? {
    isRequested() ? try ResourceManager(for: simulator) : nil
  }
}

extension SoftwareTPM {
  /// A new TPM, which is behind tpm2-abrmd under Tests/Support/with-abrmd-bus.
  package static func managed() throws -> SoftwareTPM {
    try SoftwareTPM(endorsementCertificate: false, behind: ResourceManager.ifRequested)
  }
}

extension Trait where Self == SoftwareTPMTrait {
  /// Like `.softwareTPM`, with a TPM from `SoftwareTPM.managed()`.
  package static var managedTPM: SoftwareTPMTrait { SoftwareTPMTrait { try SoftwareTPM.managed() } }
}
