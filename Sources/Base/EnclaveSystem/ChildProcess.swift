internal import CEnclaveSystem
import EnclaveCoding
import EnclaveCrypto
import Glibc

/// A program that this process started, with no signal blocked and, unless asked, none ignored.
///
/// The child is reaped only when this object goes away. Until then its process ID cannot pass to a stranger, so any
/// thread may signal it or wait for it at any time.
package final class ChildProcess: Sendable {
  package static let standardDescriptors: [Int32: FileDescriptor] = [
    0: .standardInput, 1: .standardOutput, 2: .standardError,
  ]

  /// Where programs are looked for when PATH is unset.
  package static let defaultSearchPath: String = "/usr/local/bin:/usr/bin:/bin"

  package let identifier: pid_t
  private let name: String

  /// Starts `arguments[0]`, found through the PATH of `environment`. Throws `.notFound` if there is no such program,
  /// and `.inputOutput` if it cannot be run.
  ///
  /// The child gets `descriptors` under the numbers given, and /dev/null for any of 0, 1 and 2 that is left out. With
  /// `keepsInheritedDescriptors` it also gets those that this process inherited, as a command run by `env` does.
  /// With `newSession` it leads a process group of its own, out of reach of the terminal and its Ctrl-C.
  /// With `keepsIgnoredSignals` it ignores what this process does, as under `nohup`, but never SIGPIPE or SIGXFSZ.
  package init(
    _ arguments: [String], environment: [String: String] = Environment.forChildren,
    descriptors: [Int32: FileDescriptor] = standardDescriptors, keepsInheritedDescriptors: Bool = false,
    directory: String? = nil, newSession: Bool = false, keepsIgnoredSignals: Bool = false
  ) throws {
    let name = arguments.first ?? ""
    let variables = environment.map { "\($0)=\($1)" }
    guard !(arguments + variables).contains(where: { $0.utf8.contains(0) }) else {
      throw EnclaveError(
        .invalidArgument, "An argument or variable for \(name.printable) holds a NUL character.",
        hint: "Remove that character.")
    }
    if let directory { try Files.validate(directory) }
    let program = try Self.find(name, searchPath: environment["PATH"])

    // Copies above every target keep one redirection from overwriting the source of the next.
    let count = max(descriptors.keys.max() ?? 0, 2) + 1
    var copies: [FileDescriptor?] = []
    defer { for copy in copies { copy?.close() } }
    for target in 0..<count {
      let source = descriptors[target].flatMap { fcntl($0.rawValue, F_GETFD) == -1 ? nil : $0 }
      copies.append(try source?.duplicate(atLeast: count))
    }
    let sources = copies.map { $0?.rawValue ?? -1 }

    let argumentList = arguments.map { strdup($0) } + [nil]
    let variableList = variables.map { strdup($0) } + [nil]
    defer { for string in argumentList + variableList { free(string) } }
    self.name = name
    identifier = try systemCall("run \(name)") {
      enclave_spawn(
        program, argumentList, variableList, sources, count, !keepsInheritedDescriptors, directory, newSession,
        keepsIgnoredSignals)
    }
  }

  // A zombie that stayed would hang a host that waits for any child, as Swift Testing does for its exit tests.
  deinit {
    guard waitpid(identifier, nil, WNOHANG) == 0 else { return }
    try? WorkerThread.detach { [identifier] in waitpid(identifier, nil, 0) }
  }

  /// The full path of a program, looked up as a shell would.
  package static func find(_ name: String, searchPath: String? = Environment.value("PATH")) throws -> String {
    let folders = (searchPath ?? defaultSearchPath).split(separator: ":", omittingEmptySubsequences: false)
    let candidates = name.utf8.contains(Files.slash) ? [name] : folders.map { "\($0.isEmpty ? "." : $0)/\(name)" }
    var status = stat()
    let present = candidates.filter { stat($0, &status) == 0 && (!status.isDirectory || $0 == name) }
    guard let program = present.first(where: { access($0, X_OK) == 0 }) ?? present.first else {
      throw EnclaveError(
        .notFound, "There is no program named '\(name.printable)'.", hint: "Check its spelling, and PATH.")
    }
    return try Files.absolute(program)
  }

  package var isRunning: Bool {
    do { return try status(blocking: false) == nil } catch { return false }
  }

  /// Waits for the end, and gives the exit status, or 128 plus the signal that ended it.
  @discardableResult
  package func wait() throws -> Int32 {
    while true {
      if let status = try status(blocking: true) { return status }
    }
  }

  /// The same, or nil if the child still runs at the deadline.
  package func wait(until deadline: Deadline) throws -> Int32? {
    try deadline.poll { try status(blocking: false) }
  }

  package func signal(_ number: Int32) { kill(identifier, number) }

  /// Signals a child that was given a new session, and all that it started there.
  package func signalGroup(_ number: Int32) { kill(-identifier, number) }

  private func status(blocking: Bool) throws -> Int32? {
    var status: Int32 = 0
    let ended = try systemCall("wait for \(name)") { enclave_child_status(identifier, blocking, &status) }
    return ended == 1 ? status : nil
  }
}

extension ChildProcess {
  /// A command line that has the kernel end the program should the calling thread die first, even by SIGKILL. On a
  /// system without util-linux it is the command line as given.
  package static func endingWithThisThread(_ arguments: [String]) -> [String] {
    guard let setpriv = try? find("setpriv", searchPath: "/usr/bin") else { return arguments }
    return [setpriv, "--pdeathsig", "TERM", "--"] + arguments
  }

  /// Kills the child, and gives it a moment to be gone.
  package func end() {
    signal(SIGKILL)
    _ = try? wait(until: Deadline(after: .seconds(1)))
  }
}
