import EnclaveSystem
import Glibc

/// A dialog that asks nothing and stays until it is closed, as ssh shows one while it waits for a security key.
final class AskpassNotice {
  private let program: String
  /// The first notice says what is being approved, so it stays above each later one.
  private var heading: String?
  private var child: ChildProcess?

  init(program: String) { self.program = program }

  /// A dialog that cannot be shown does not stop the reader from working.
  func show(_ line: String) {
    close()
    let text = heading.map { "\($0)\n\(line)" } ?? line
    heading = heading ?? line
    guard let path = try? ChildProcess.find(program) else { return }
    child = try? ChildProcess(
      ChildProcess.endingWithThisThread([path, text.utf8.first == UInt8(ascii: "-") ? " " + text : text]),
      environment: Environment.forChildren.merging(["SSH_ASKPASS_PROMPT": "none"]) { $1 },
      descriptors: [2: .standardError], newSession: true)
  }

  func close() {
    child?.signalGroup(SIGKILL)
    child?.end()
    child = nil
  }
}
