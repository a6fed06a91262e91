// EnclavePrompt: asks a person for a secret or an approval, on the terminal or through an askpass program.

import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem

/// A question whose answer is a secret.
package struct SecretPrompt: Sendable {
  /// Shows some lines and a label, and gives the answer, or nil if nobody can be asked.
  typealias Reader = (_ lines: [String], _ label: String) throws -> SecretBytes?

  /// The most bytes that an answer may have.
  package static let maximumLength: Int = 4096

  private static let maximumShownLength: Int = 500
  private static let attempts: Int = 3

  private let noun: String
  private let isNew: Bool
  private let lines: [String]

  /// `noun` is what to call the secret, such as "passcode". A new one is asked for twice.
  package init(noun: String, isNew: Bool, message: String, reason: String?) {
    (self.noun, self.isNew) = (noun, isNew)
    let reason = reason.flatMap { $0.isEmpty ? nil : "Reason: " + Self.shown($0) }
    lines = [Self.shown(message), reason ?? ""].filter { !$0.isEmpty }
  }

  /// Asks on the controlling terminal. Nil if there is none, or this process is in the background.
  package func askOnTerminal() throws -> SecretBytes? {
    guard let terminal = QuietTerminal(for: self) else { return nil }
    return try PromptTurn.take { turn in try terminal.converse(in: turn) { try ask(repeatingLines: false, $0) } }
  }

  /// Asks through a program that follows the convention of SSH_ASKPASS.
  package func ask(through program: String) throws -> SecretBytes? {
    try PromptTurn.take { try ask(repeatingLines: true, Askpass(program: program, prompt: self, turn: $0).read) }
  }

  package var cancelled: EnclaveError {
    EnclaveError(.authenticationCancelled, "The prompt for the \(isNew ? "new " : "")\(noun) was cancelled.")
  }

  var tooLong: EnclaveError {
    EnclaveError(
      .inputTooLarge, "The \(noun) is over the prompt's limit of \(Self.maximumLength) bytes.",
      hint: "Give a secret that long in a file.")
  }

  private func ask(repeatingLines: Bool, _ read: Reader) throws -> SecretBytes? {
    guard isNew else { return try read(lines, noun.prefix(1).uppercased() + noun.dropFirst() + ": ") }
    let repeated = repeatingLines ? lines : []
    var shown = lines
    var problem = ""
    for _ in 0..<Self.attempts {
      guard let first = try read(shown, "New \(noun): ") else { return nil }
      if first.isEmpty {
        problem = "The \(noun) cannot be empty."
      } else {
        guard let second = try read(repeated, "Repeat the new \(noun): ") else { return nil }
        if first.normalizedToNFC() == second.normalizedToNFC() { return first }
        problem = "The two entries do not match."
      }
      shown = repeated + [problem]
    }
    throw EnclaveError(
      .invalidArgument, "\(problem) After \(Self.attempts) tries, nothing was changed.",
      hint: "Start again, and type the same \(noun) twice.")
  }

  // Counted in scalars, since one character can hold any number of them.
  private static func shown(_ text: String) -> String {
    let scalars = text.unicodeScalars
    let kept = scalars.prefix(maximumShownLength)
    return String(kept).printable + (kept.endIndex < scalars.endIndex ? "..." : "")
  }
}
