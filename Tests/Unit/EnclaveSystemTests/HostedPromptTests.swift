import EnclaveCrypto
import EnclavePrompt
import EnclaveSystem
import EnclaveTestSupport
import Foundation
import Testing

/// What a prompt owes to the program around it. What the user sees is tested with the command.
struct HostedPromptTests {
  @Test func cancellingATaskRestoresTheTerminalAndTheHandlers() async {
    await #expect(processExitsWith: .success) {
      let terminal = try OwnTerminal()
      let before = try caughtSignals()
      let (first, second) = (ask("First."), try terminal.then("First.") { ask("Second.") })
      #expect(try !terminal.echoes && caughtSignals() != before)
      for task in [second, first] {
        task.cancel()
        await #expect(throws: CancellationError.self) { try await task.value }
      }
      #expect(try terminal.echoes && caughtSignals() == before)
    }
  }

  @Test func twoPromptsTakeTurns() async {
    await #expect(processExitsWith: .success) {
      let terminal = try OwnTerminal()
      let (first, second) = (ask("First."), try terminal.then("First.") { ask("Second.") })
      #expect(!terminal.keyboard.waitToRead(until: Deadline(after: .milliseconds(100))))
      try terminal.keyboard.write(Array("one\r".utf8))
      try terminal.then("Second.") { try terminal.keyboard.write(Array("two\r".utf8)) }
      #expect(try await [first.value, second.value] == [SecretBytes("one"), SecretBytes("two")] && terminal.echoes)
    }
  }

  @Test func theProgramsOwnHandlerRunsOnceTheTerminalIsRestored() async {
    await #expect(processExitsWith: .exitCode(42)) {
      let terminal = try OwnTerminal()
      signal(SIGTERM) { _ in
        var settings = termios()
        tcgetattr(open("/dev/tty", O_RDONLY), &settings)
        _exit(settings.c_lflag & tcflag_t(ECHO) != 0 ? 42 : 1)
      }
      let task = ask("First.")
      _ = try terminal.then("First.") { kill(getpid(), SIGTERM) }
      _ = await task.result
      try await Task.sleep(for: .seconds(30))
    }
  }

  @Test func cancellingATaskKillsAskpassAndItsDialog() async throws {
    let scratch = try Scratch()
    try scratch.write("script", "sleep 100 & echo $$ $! > \"$0.tmp\"; mv \"$0.tmp\" \"$0.ids\"; wait")
    try run(["sh", "-c", "(echo '#!/bin/sh'; cat script) > ask; chmod +x ask"], directory: scratch.path).succeeded()
    let (prompt, path) = (SecretPrompt(noun: "passcode", isNew: false, message: "", reason: nil), scratch.file("ask"))
    let task = Task { try await BlockingPool.run { try prompt.ask(through: path) } }
    // No deadline: other tests can keep the task waiting for the cooperative pool for a long time.
    while try !Files.exists(path + ".ids") { try await Task.sleep(for: .milliseconds(5)) }
    task.cancel()
    await #expect(throws: CancellationError.self) { try await task.value }
    let processes = try scratch.text("ask.ids").split(whereSeparator: \.isWhitespace).compactMap { pid_t($0) }
    #expect(processes.count == 2 && eventually { processes.allSatisfy { processState($0) == nil } })
  }
}

private func ask(_ message: String) -> Task<SecretBytes?, any Error> {
  let prompt = SecretPrompt(noun: "passcode", isNew: false, message: message, reason: nil)
  return Task.detached { try await BlockingPool.run { try prompt.askOnTerminal() } }
}

/// Signals from 32 on are glibc's own.
private func caughtSignals() throws -> UInt64? {
  String(decoding: try Files.read("/proc/self/status", limit: 1 << 16), as: UTF8.self).split(separator: "\n")
    .first { $0.hasPrefix("SigCgt") }.flatMap { UInt64($0.suffix(16), radix: 16) }.map { $0 & 0x7FFF_FFFF }
}

/// Makes a new pseudo-terminal this process's controlling one. Use it only inside an exit test.
private struct OwnTerminal {
  let keyboard: FileDescriptor

  init() throws {
    var (primary, secondary): (Int32, Int32) = (-1, -1)
    try #require(setsid() > 0 && openpty(&primary, &secondary, nil, nil, nil) == 0)
    try #require(ioctl(secondary, UInt(TIOCSCTTY), 0) == 0)
    signal(SIGHUP, SIG_IGN)
    keyboard = FileDescriptor(rawValue: primary, name: "the terminal")
  }

  var echoes: Bool {
    var settings = termios()
    return tcgetattr(keyboard.rawValue, &settings) == 0 && settings.c_lflag & tcflag_t(ECHO) != 0
  }

  /// Runs `body` once the prompt with this message is up.
  func then<Value>(_ message: String, _ body: () throws -> Value) throws -> Value {
    var (shown, chunk) = ("", [UInt8](repeating: 0, count: 256))
    while !shown.hasSuffix("\(message)\r\nPasscode: ") {
      try #require(keyboard.waitToRead(until: Deadline(after: .seconds(30))), "\(shown)")
      let count = try chunk.withUnsafeMutableBytes(keyboard.read(into:))
      shown += String(decoding: chunk.prefix(count), as: UTF8.self)
    }
    return try body()
  }
}
