import EnclaveCommandLine
import EnclaveCrypto
import EnclaveSystem
import Glibc

extension Arguments {
  /// Returns only if the user agrees to something that cannot be undone, with `--yes` or on the terminal.
  func confirm(_ question: String, warning: String) throws {
    if has(.yes) { return }
    guard let isAgreed = try answer(to: question, after: warning, byDefault: false) else {
      throw EnclaveError(.invalidArgument, warning, hint: "To go ahead without being asked, add --yes.")
    }
    guard isAgreed else {
      throw EnclaveError(.authenticationCancelled, "That was not confirmed, so nothing was changed.")
    }
  }

  /// Yes or no. Only the very word overrules the default. Nil if there is no terminal.
  func answer(to question: String, after warning: String, byDefault: Bool) throws -> Bool? {
    try withTerminal { terminal in
      try terminal.write(Array("\(warning)\n\(question) \(byDefault ? "[Y/n]" : "[y/N]") ".utf8))
      var line = [UInt8](repeating: 0, count: 4096)
      let length = try line.withUnsafeMutableBytes { try terminal.read(into: $0) }
      if length == 0 { try terminal.write([0x0a] as [UInt8]) }
      let words = String(decoding: line.prefix(length), as: UTF8.self).lowercased().split(
        whereSeparator: \.isWhitespace)
      return byDefault ? ![["n"], ["no"]].contains(words) : [["y"], ["yes"]].contains(words)
    }
  }

  /// Nil if there is no terminal on which the user may be asked.
  func withTerminal<Value>(_ body: (FileDescriptor) throws -> Value) rethrows -> Value? {
    guard mayPrompt, let terminal = try? FileDescriptor.open("/dev/tty", flags: O_RDWR | O_NOCTTY) else { return nil }
    defer { terminal.close() }
    // A background job that read the terminal would be stopped.
    return tcgetpgrp(terminal.rawValue) == getpgrp() ? try body(terminal) : nil
  }
}
