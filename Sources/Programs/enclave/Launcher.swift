import EnclaveCrypto
import EnclaveSystem
import Glibc

/// Runs the user's program as `env` would, but outlives it, so that there can be cleaning up afterwards.
struct Launcher {
  private static let forwarded: [Int32] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM]
  private static let cannotRunStatus: Int32 = 126
  private static let notFoundStatus: Int32 = 127

  private var awaited: sigset_t = sigset_t()

  /// Holds signals back from now on. Make this before any thread, and before whatever will need cleaning up.
  init() {
    sigemptyset(&awaited)
    for number in Self.forwarded + [SIGCHLD] { sigaddset(&awaited, number) }
    pthread_sigmask(SIG_BLOCK, &awaited, nil)
  }

  /// Gives a failure to start a program the status that `env` gives it.
  static func reportingFailure<Value>(_ start: () throws -> Value) throws -> Value {
    do { return try start() } catch let error as EnclaveError {
      throw Ending(status: error.code == .notFound ? notFoundStatus : cannotRunStatus, error: error)
    }
  }

  /// Always throws: the `Ending` carries the program's status.
  func run(_ command: [String], adding variables: [String: String]) throws -> Never {
    let child = try Self.reportingFailure {
      try ChildProcess(
        command, environment: Environment.forChildren.merging(variables) { $1 }, keepsInheritedDescriptors: true,
        keepsIgnoredSignals: true)
    }
    var awaited = awaited
    while child.isRunning {
      var information = siginfo_t()
      let number = sigwaitinfo(&awaited, &information)
      // The terminal sends Ctrl-C to the child as well, and a second one would often mean "quit at once".
      let cameFromKeyboard = information.si_code > 0 && (number == SIGINT || number == SIGQUIT)
      if Self.forwarded.contains(number) && !cameFromKeyboard { child.signal(number) }
    }
    throw Ending(status: try child.wait())
  }
}
