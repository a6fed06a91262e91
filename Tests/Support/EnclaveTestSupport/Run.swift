import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials

package struct RunResult: Sendable {
  /// The exit status, or 128 plus the signal that ended the program.
  package let status: Int32
  package let output: Data
  package let errors: String

  /// Standard output as text, untrimmed.
  package var text: String { String(decoding: output, as: UTF8.self) }

  /// Throws unless the status is 0.
  @discardableResult
  package func succeeded() throws -> RunResult {
    guard status == 0 else { throw EnclaveError(.internalError, "The program exited \(status).", hint: errors) }
    return self
  }
}

/// Runs a program to its end, as `RunningProgram` describes.
@discardableResult
package func run(
  _ arguments: [String], input: Data = Data(), environment: [String: String] = [:], directory: String? = nil,
  timeout: Duration = RunningProgram.defaultTimeout
) throws -> RunResult {
  try RunningProgram(arguments, environment: environment, directory: directory, timeout: timeout).finish(input: input)
}

/// Waits for something that another process is about to do. False if it has not happened after a long while.
package func eventually(_ condition: () throws -> Bool) rethrows -> Bool {
  try Deadline(after: .seconds(30)).poll { try condition() ? true : nil } ?? false
}
