import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// A program that takes a prompt as its argument, and prints the answer or exits with a failure.
struct Askpass {
  /// Room for a byte-order mark, a line end, and one byte that shows the answer to be too long.
  private static let capacity: Int = SecretPrompt.maximumLength + 6

  let program: String
  let prompt: SecretPrompt
  let turn: PromptTurn

  func read(_ lines: [String], _ label: String) throws -> SecretBytes? {
    let text = (lines + [label]).joined(separator: "\n")
    return try turn.holdingSignals(PromptTurn.endingSignals) {
      let (reader, writer) = try FileDescriptor.pipe()
      defer { reader.close() }
      let child = try start(text.asAskpassArgument, output: writer)
      let answer: SecretBytes
      do {
        answer = try collect(from: reader, of: child)
      } catch {
        child.signalGroup(SIGKILL)
        _ = try? child.wait(until: Deadline(after: .seconds(1)))
        throw error
      }
      guard try child.wait() == 0 else { throw prompt.cancelled }
      guard answer.count <= SecretPrompt.maximumLength else { throw prompt.tooLong }
      return answer
    }
  }

  private func start(_ text: String, output: FileDescriptor) throws -> ChildProcess {
    defer { output.close() }
    var environment = Environment.forChildren
    // It would turn the dialog into a question of yes or no.
    environment["SSH_ASKPASS_PROMPT"] = nil
    do {
      // In a session of its own, a script can be ended together with the dialog that it started.
      return try ChildProcess(
        [program, text], environment: environment, descriptors: [1: output, 2: .standardError], newSession: true)
    } catch let error as EnclaveError {
      // Not `.notFound`, which a caller would take to be about the key.
      throw EnclaveError(
        .authenticationRequired, "The askpass program could not be started. \(error.message)",
        hint: "ENCLAVE_ASKPASS and SSH_ASKPASS take the name of one executable file, with no arguments.")
    }
  }

  /// Reads until the child has ended, and not until the pipe has: an agent that it started may hold that open.
  private func collect(from reader: FileDescriptor, of child: ChildProcess) throws -> SecretBytes {
    var length = 0
    let output = try SecretBytes(count: Self.capacity) { buffer in
      var isOpen = true
      while true {
        let hadEnded = !child.isRunning
        if try turn.wait(toRead: isOpen ? reader : nil, milliseconds: hadEnded ? 0 : 10) {
          let count = try reader.read(into: UnsafeMutableRawBufferPointer(rebasing: buffer.dropFirst(length)))
          (length, isOpen) = (length + count, count > 0)
          guard length < buffer.count else { throw prompt.tooLong }
        } else if turn.hasCaught(PromptTurn.endingSignals) {
          throw prompt.cancelled
        } else if hadEnded, !isOpen || !reader.isReadyToRead {
          return
        }
      }
    }
    return output.withUnsafeBytes { SecretBytes($0.prefix(length).withoutUTF8Mark) }.withoutLineEnd
  }
}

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
      ChildProcess.endingWithThisThread([path, text.asAskpassArgument]),
      environment: Environment.forChildren.merging(["SSH_ASKPASS_PROMPT": "none"]) { $1 },
      descriptors: [2: .standardError], newSession: true)
  }

  func close() {
    child?.signalGroup(SIGKILL)
    child?.end()
    child = nil
  }
}

extension String {
  /// Text that no dialog takes for an option, for markup or for an escape. zenity resolves C's escapes before it reads
  /// markup, so `\074` would be a `<` again, and `\0` the end of the text.
  fileprivate var asAskpassArgument: String {
    var scalars = Array(withoutMarkup.unicodeScalars)
    for index in scalars.indices.dropLast() where scalars[index] == "\\" {
      if "01234567bfnrtv".unicodeScalars.contains(scalars[index + 1]) { scalars[index] = "\u{ff3c}" }
    }
    return (scalars.first == "-" ? " " : "") + String(String.UnicodeScalarView(scalars))
  }
}
