import Glibc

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
