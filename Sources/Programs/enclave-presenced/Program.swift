// enclave-presenced: the presence service as root runs it, with polkit and PAM to ask the user.

import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveProgram
import EnclaveSystem
import Glibc

@main
enum Program {
  private static let name: String = "enclave-presenced"

  private static let socket: Parameter = .flag(
    "--socket", value: "PATH", "Listen here instead of at \(Frame.defaultSocket). Clients need ENCLAVE_PRESENCE_SOCKET."
  )

  private static let root: Command = Command(
    name, "Vouch to the TPM that a user approved an operation with a key.",
    details: """
      It runs as root, on a socket from systemd or one of its own, and logs to standard error. It asks the user \
      through polkit, or for a fingerprint through \(PAMService.path). Keys that use it depend on \(ServiceKey.path), \
      which it makes at its first start.
      """,
    parameters: [socket, .help, .version],
    examples: [
      .init("Have systemd start it on demand", "sudo systemctl enable --now enclave-presenced.socket"),
      .init("Start it by hand", "sudo enclave-presenced"),
    ],
    action: { try serve(at: $0[socket] ?? Frame.defaultSocket) })

  static func main() {
    Startup.prepare()
    let words = Array(CommandLine.arguments.dropFirst())
    if words.count == 2, words.first == FingerCheck.argument, let user = words.last {
      FingerCheck.runAsChild(for: user)
    }
    do {
      let arguments = Arguments(parsing: words, root: root)
      if arguments.has(.help) { return try FileDescriptor.standardOutput.write(Array(arguments.path.help.utf8)) }
      if arguments.has(.version) {
        return try FileDescriptor.standardOutput.write(Array("\(name) \(Release.version)\n".utf8))
      }
      try arguments.validate()
      try root.action?(arguments)
    } catch {
      let failure = EnclaveError(reporting: error)
      log("\(name): \(failure.message)")
      if let hint = failure.hint { log("hint: \(hint)") }
      exit(failure.code.exitStatus)
    }
  }

  private static func serve(at path: String) throws {
    guard getuid() == 0, geteuid() == 0 else {
      throw EnclaveError(
        .unavailable, "The presence service has to run as root.",
        hint: "Start it with `sudo systemctl enable --now enclave-presenced.socket`, or with sudo.")
    }
    let endingSignals = blockEndingSignals()
    raiseLimitOnOpenFiles()
    let key = try ServiceKey.loadOrMake(log: log)
    let listener =
      try BoundSocket.passedBySystemd(unit: "\(name).socket", atMost: 1).first?.listener ?? listen(at: path)
    let server = try PresenceServer(listening: listener, key: key, authenticator: SystemAuthenticator(), log: log)
    try WorkerThread.detach {
      var (awaited, number): (sigset_t, Int32) = (endingSignals, 0)
      sigwait(&awaited, &number)
      server.stop()
    }
    log("Listening at \(listener.file.name).")
    try server.run()
  }

  private static func listen(at path: String) throws -> UnixSocket {
    let folder = Files.parent(of: try Files.absolute(path))
    if try !Files.exists(folder) {
      try systemCall("make the folder \(folder)") { mkdir(folder, 0o700) }
      try systemCall("set the mode of \(folder)") { chmod(folder, 0o755) }
    }
    let hint = "Stop it first. If systemd started it: sudo systemctl stop enclave-presenced.socket enclave-presenced"
    return try BoundSocket(at: path, mode: 0o666, lockingFolderOf: ServiceKey.path, hintIfLive: hint).listener
  }

  /// Before any thread starts, so that all of them inherit the mask.
  private static func blockEndingSignals() -> sigset_t {
    var signals = sigset_t()
    for number in [SIGINT, SIGTERM] { sigaddset(&signals, number) }
    pthread_sigmask(SIG_BLOCK, &signals, nil)
    return signals
  }

  /// The server bounds its connections itself, and the usual soft limit could be met first.
  private static func raiseLimitOnOpenFiles() {
    var limit = rlimit()
    guard getrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &limit) == 0 else { return }
    limit.rlim_cur = limit.rlim_max
    setrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &limit)
  }

  @Sendable private static func log(_ line: String) {
    try? FileDescriptor.standardError.write(Array((line.printable + "\n").utf8))
  }
}
