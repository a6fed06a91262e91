import EnclaveCommandLine
import EnclaveCrypto
import EnclaveSystem
import Glibc

extension Arguments {
  /// Returns only if the user agrees to something that cannot be undone, with `--yes` or on the terminal.
  func confirm(_ question: String, warning: String) throws {
    if has(.yes) { return }
    let terminal = mayPrompt ? try? FileDescriptor.open("/dev/tty", flags: O_RDWR | O_NOCTTY) : nil
    defer { terminal?.close() }
    // A background job that read the terminal would be stopped.
    guard let terminal, tcgetpgrp(terminal.rawValue) == getpgrp() else {
      throw EnclaveError(.invalidArgument, warning, hint: "To go ahead without being asked, add --yes.")
    }
    try terminal.write(Array("\(warning)\n\(question) [y/N] ".utf8))
    var line = [UInt8](repeating: 0, count: 4096)
    let length = try line.withUnsafeMutableBytes { try terminal.read(into: $0) }
    let answer = String(decoding: line.prefix(length), as: UTF8.self).lowercased().split(whereSeparator: \.isWhitespace)
    guard answer == ["y"] || answer == ["yes"] else {
      if length == 0 { try terminal.write([0x0a] as [UInt8]) }
      throw EnclaveError(.authenticationCancelled, "That was not confirmed, so nothing was changed.")
    }
  }
}
