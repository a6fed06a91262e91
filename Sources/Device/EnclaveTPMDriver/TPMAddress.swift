import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// Where a TPM is: a TCTI string, and what follows from it.
package struct TPMAddress: Hashable, Sendable, CustomStringConvertible {
  package static let defaultDevice: String = "/dev/tpmrm0"

  package let tcti: String
  private let kind: String
  private let configuration: String

  /// Takes a TCTI string, or the bare path of a device.
  package init(_ text: String) throws {
    let spelled = text.hasPrefix("/dev/") ? "device:\(text)" : text == "device" || text == "device:" ? nil : text
    tcti = spelled ?? "device:\(Self.defaultDevice)"
    let library = tcti.prefix { $0 != ":" }
    // Given no name, the loader would try a list of its own, which ends at simulators on localhost.
    guard !library.isEmpty, !tcti.utf8.contains(0), tcti.utf8.count < 4096 else {
      throw EnclaveError(
        .invalidArgument, "\"\(text.printable)\" does not name a TPM.", hint: Self.spellingHint)
    }
    let file = library.split(separator: "/").last ?? library
    let prefix = "libtss2-tcti-"
    kind = String(file.dropFirst(file.hasPrefix(prefix) ? prefix.count : 0).prefix { $0 != "." })
    configuration = String(tcti.dropFirst(library.count + 1))
    guard setting("path") != "" else {
      throw EnclaveError(.invalidArgument, "\"\(text.printable)\" names no socket.", hint: Self.spellingHint)
    }
  }

  package var description: String { tcti.printable }

  /// The same with its library's file name, which spares the loader a search of every folder for a file called `device`.
  var loadable: String {
    let isShort = ["device", "swtpm", "mssim", "tabrmd"].contains(kind) && tcti.hasPrefix("\(kind):")
    return isShort ? "libtss2-tcti-\(kind).so.0:\(configuration)" : tcti
  }

  /// Whether the address itself says that the TPM is a program.
  package var isSoftware: Bool { ["swtpm", "mssim", "libtpms"].contains(kind) }

  var isDevice: Bool { kind == "device" }

  /// Whether a resource manager keeps clients' handles apart, and removes them when a client dies.
  package var isManaged: Bool {
    kind == "tabrmd" || (isDevice && configuration.split(separator: "/").last?.hasPrefix("tpmrm") == true)
  }

  /// Whether closing the connection frees what it loaded, for fewer commands at the chip than a flush takes.
  var freesOnClose: Bool { isDevice && isManaged && DeviceNode(path: configuration).isResourceManager }

  /// How the TPM is reached, in words that name no file.
  package var route: String {
    isDevice ? (isManaged ? "the kernel's resource manager" : "a device with no resource manager") : kind
  }

  /// Opens the lock that all users of an unmanaged TPM share.
  func openLock() throws -> FileLock {
    if let problem = endpointProblem() { throw problem }
    var identity = isSoftware && kind != "libtpms" ? "port \(setting("port") ?? "2321")" : tcti
    var status = stat()
    if let socket = setting("path"), let resolved = realpath(socket, nil) {
      defer { free(resolved) }
      identity = String(cString: resolved)
      // Whoever may use the socket may use its lock.
      // A passing fault must not lead to the other lock, which would exclude nobody who holds this one.
      let beside = identity + ".lock"
      let isUsable = access(beside, R_OK) == 0 || access(Files.parent(of: identity), W_OK) == 0
      if isUsable, stat(identity, &status) == 0 { return try FileLock(path: beside, mode: status.st_mode & 0o666) }
    }
    let digest = try HashAlgorithm.sha256.hash(Array(identity.utf8)).prefix(12).hex
    return try FileLock(path: "/dev/shm/enclave-tpm-\(digest).lock", mode: 0o666)
  }

  /// Whether a connection that failed this way may work shortly: /dev/tpm0 opens for one program at a time, a chip gets
  /// one second to answer the TCTI's probe, and tpm2-abrmd takes 27 clients.
  func mayBeBusy(returnCode: UInt32) -> Bool {
    let (noConnection, inputOutputError): (UInt32, UInt32) = (0xA0008, 0xA000A)
    return isDevice ? returnCode == inputOutputError : kind == "tabrmd" && returnCode == noConnection
  }

  /// Explains why no connection could be made.
  func unreachable(returnCode: UInt32) -> EnclaveError {
    if let problem = endpointProblem() { return problem }
    let hint =
      switch kind {
      case "device": "It may be in use by another program, or not answering. \(Self.defaultDevice) can be shared."
      case "tabrmd": "Check that it is running, that it has a connection to spare, and that its TCTI is installed."
      case "swtpm", "mssim": "Check that it is running and that its TCTI library is installed."
      default: Self.spellingHint
      }
    return EnclaveError(.unavailable, "Cannot connect to the TPM at \(self).", hint: hint, tpmCode: returnCode)
  }

  static let spellingHint: String =
    "Name a TPM as `device:/dev/tpmrm0`, `swtpm:path=SOCKET`, `tabrmd` or `simulator`."

  private func setting(_ name: String) -> String? {
    guard isSoftware else { return nil }
    let pair = configuration.split(separator: ",").last { $0.hasPrefix("\(name)=") }
    return pair.map { String($0.dropFirst(name.count + 1)) }
  }

  /// What is wrong with the device or socket, as far as can be told without opening it.
  package func endpointProblem() -> EnclaveError? {
    if isDevice { return DeviceNode(path: configuration).problem }
    guard let path = setting("path"), access(path, R_OK | W_OK) != 0 else { return nil }
    guard errno == EACCES || errno == EPERM else {
      return EnclaveError(
        .unavailable, "There is no TPM: \(path.printable) does not exist.", cause: .noTPM, hint: "Start that TPM first."
      )
    }
    return EnclaveError(
      .unavailable, "This user may not open the TPM at \(path.printable).",
      hint: "Run as the user who started that TPM.")
  }
}
