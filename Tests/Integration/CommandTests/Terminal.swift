import EnclaveSystem
import EnclaveTestSupport
import FoundationEssentials
import Glibc
import Testing

/// A script whose controlling terminal, input and output are a pseudo-terminal that the test types at.
final class Terminal {
  private let keyboard: FileDescriptor
  /// Held open so that what the script wrote can still be read after it has ended.
  private let screen: FileDescriptor
  private let program: RunningProgram
  private var received: [UInt8] = []

  init(_ bench: Workbench, _ script: String) throws {
    var (primary, secondary): (Int32, Int32) = (-1, -1)
    var size = winsize(ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0)
    try systemCall("open a pseudo-terminal") { openpty(&primary, &secondary, nil, nil, &size) }
    keyboard = FileDescriptor(rawValue: primary, name: "the terminal")
    screen = FileDescriptor(rawValue: secondary, name: "the terminal")
    let path = try FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/\(secondary)")
    program = try bench.start("exec <>\(path) >&0 2>&0\n\(script)")
  }

  deinit {
    keyboard.close()
    screen.close()
  }

  /// All that has been shown, with LF for line ends.
  var text: String { String(decoding: received, as: UTF8.self).replacing("\r\n", with: "\n") }

  func type(_ keys: String) throws { try keyboard.write(Array(keys.utf8)) }

  func wait(for words: String, sourceLocation: SourceLocation = #_sourceLocation) throws {
    let appeared = try eventually {
      try receive()
      return text.contains(words)
    }
    try #require(appeared, "\(words) is not in: \(text)", sourceLocation: sourceLocation)
  }

  /// Waits for the end, and gives the exit status.
  func finish() throws -> Int32 {
    _ = try eventually {
      try receive()
      return !program.process.isRunning
    }
    try receive()
    return try program.finish().status
  }

  private func receive() throws {
    var chunk = [UInt8](repeating: 0, count: 4096)
    while keyboard.isReadyToRead, case let count = try chunk.withUnsafeMutableBytes(keyboard.read(into:)), count > 0 {
      received += chunk.prefix(count)
    }
  }
}

extension Workbench {
  func onTerminal(_ script: String, typing keys: String = "") throws -> (status: Int32, text: String) {
    let terminal = try Terminal(self, script)
    try terminal.type(keys)
    return (try terminal.finish(), terminal.text)
  }

  /// Runs a script on a terminal, and types each answer as soon as its label is shown.
  func converse(_ script: String, _ steps: (label: String, keys: String)...) throws -> (status: Int32, text: String) {
    try converse(script, steps)
  }

  func converse(_ script: String, _ steps: [(label: String, keys: String)]) throws -> (status: Int32, text: String) {
    let terminal = try Terminal(self, script)
    for step in steps {
      try terminal.wait(for: step.label)
      try terminal.type(step.keys)
    }
    return (try terminal.finish(), terminal.text)
  }
}
