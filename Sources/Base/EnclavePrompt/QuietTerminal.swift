import EnclaveCrypto
import EnclaveSystem
import Glibc

/// The controlling terminal, with its echo off for as long as a conversation lasts.
///
/// Ctrl-C and Ctrl-Z are read as keys. The terminal is then back in order before any other process of the job hears of
/// them, and Ctrl-C cancels the prompt without ending the program that asked.
final class QuietTerminal {
  private enum Interruption: Error { case suspendKey, jobControl, background }

  private static let jobSignals: [Int32] = [SIGTSTP, SIGCONT]
  /// A script may end its lines with CR LF, and the LF then waits for the next prompt.
  private static let lastKeyWasReturn: Monitor<Bool> = Monitor(false)

  private let file: FileDescriptor
  private let prompt: SecretPrompt
  private var original: termios = termios()

  /// Nil if there is no terminal, or it is not this process's to use.
  init?(for prompt: SecretPrompt) {
    // Non-blocking, since another reader of the terminal may take the key that woke us.
    guard let file = try? FileDescriptor.open("/dev/tty", flags: O_RDWR | O_NONBLOCK) else { return nil }
    (self.file, self.prompt) = (file, prompt)
    guard isInForeground else { return nil }
  }

  deinit { file.close() }

  /// Runs `conversation`, from its start again after a suspension.
  func converse(in turn: PromptTurn, _ conversation: (SecretPrompt.Reader) throws -> SecretBytes?) throws
    -> SecretBytes?
  {
    // With these blocked, losing the foreground fails a read instead of stopping the process.
    var (blocked, mask) = (sigset_t(), sigset_t())
    for number in [SIGTTIN, SIGTTOU] { sigaddset(&blocked, number) }
    pthread_sigmask(SIG_BLOCK, &blocked, &mask)
    defer { pthread_sigmask(SIG_SETMASK, &mask, nil) }

    while isInForeground {
      do {
        return try turn.holdingSignals(PromptTurn.endingSignals + Self.jobSignals) {
          do {
            return try withoutEcho { try conversation { try read($0, $1, in: turn) } }
          } catch Interruption.suspendKey {
            kill(0, SIGTSTP)
            // Our own copy may go to another thread, and has to be caught before the handler is taken away.
            _ = try turn.wait(toRead: nil, milliseconds: 200)
            throw Interruption.suspendKey
          }
        }
      } catch let interruption as Interruption {
        if interruption == .background { break }
      }
    }
    return nil
  }

  private var isInForeground: Bool { tcgetpgrp(file.rawValue) == getpgrp() }

  private func withoutEcho<Value>(_ body: () throws -> Value) throws -> Value {
    try systemCall("examine the terminal") { tcgetattr(file.rawValue, &original) }
    var quiet = original
    quiet.c_lflag &= ~tcflag_t(ECHO | ECHONL | ICANON | ISIG | IEXTEN)
    quiet.c_iflag &= ~tcflag_t(ICRNL | INLCR | IGNCR | ISTRIP)
    withUnsafeMutableBytes(of: &quiet.c_cc) { ($0[Int(VMIN)], $0[Int(VTIME)]) = (1, 0) }
    // What was typed ahead is kept, as sudo keeps it: a script need not wait for each prompt.
    try systemCall("turn off the terminal's echo") { tcsetattr(file.rawValue, TCSANOW, &quiet) }
    defer {
      // A shell that has taken the terminal back has made settings of its own.
      var now = termios()
      if isInForeground || (tcgetattr(file.rawValue, &now) == 0 && now.c_lflag == quiet.c_lflag) {
        tcsetattr(file.rawValue, TCSANOW, &original)
      }
    }
    do {
      return try body()
    } catch {
      // The rest of a secret must not reach the shell.
      if isInForeground { tcflush(file.rawValue, TCIFLUSH) }
      throw error
    }
  }

  private func read(_ lines: [String], _ label: String, in turn: PromptTurn) throws -> SecretBytes {
    let lineEnd = original.c_oflag & tcflag_t(OPOST | ONLCR) == tcflag_t(OPOST | ONLCR) ? "\n" : "\r\n"
    try file.write(Array((lines + [label]).joined(separator: lineEnd).utf8))
    // One try, which cannot block: the terminal may be gone, or its output stopped.
    defer { _ = Glibc.write(file.rawValue, lineEnd, lineEnd.utf8.count) }
    var length = 0
    let line = try SecretBytes(count: SecretPrompt.maximumLength) { buffer in
      var editor = LineEditor(buffer: buffer, settings: original)
      var outcome: LineEditor.Outcome?
      while outcome == nil { outcome = try nextKey(in: turn).flatMap { editor.take($0) } }
      switch outcome {
      case .entered where editor.hasOverflowed: throw prompt.tooLong
      case .entered: length = editor.length
      case .suspended: throw Interruption.suspendKey
      case .cancelled, nil: throw prompt.cancelled
      }
    }
    return line.prefix(length)
  }

  /// One byte at a time, so that whatever follows the line is left for its own reader.
  private func nextKey(in turn: PromptTurn) throws -> UInt8? {
    guard try turn.wait(toRead: file, milliseconds: -1) else {
      if turn.hasCaught(PromptTurn.endingSignals) { throw prompt.cancelled }
      if turn.hasCaught(Self.jobSignals) { throw Interruption.jobControl }
      return nil
    }
    var byte: UInt8 = 0
    defer { withUnsafeMutableBytes(of: &byte, SecretBytes.wipe) }
    let count = Glibc.read(file.rawValue, &byte, 1)
    if count < 0, errno == EAGAIN || errno == EINTR { return nil }
    guard count == 1 else {
      throw tcgetpgrp(file.rawValue) > 0 && !isInForeground ? Interruption.background : prompt.cancelled
    }
    return Self.lastKeyWasReturn.withLock { wasReturn in
      defer { wasReturn = byte == UInt8(ascii: "\r") }
      return wasReturn && byte == UInt8(ascii: "\n") ? nil : byte
    }
  }
}

/// Builds a line from keystrokes, in memory that it is lent. The kernel's own editing would cut a long line short
/// without a word, and unless told otherwise erases bytes, not characters.
struct LineEditor {
  enum Outcome { case entered, cancelled, suspended }

  private let buffer: UnsafeMutableRawBufferPointer
  private let keys: [UInt8]
  private var takesNextLiterally: Bool = false
  private(set) var length: Int = 0
  private(set) var hasOverflowed: Bool = false

  /// `settings` names the user's keys for erasing, interrupting and the like.
  init(buffer: UnsafeMutableRawBufferPointer, settings: termios) {
    self.buffer = buffer
    keys = withUnsafeBytes(of: settings.c_cc, Array.init)
  }

  /// Nil while the line goes on.
  mutating func take(_ byte: UInt8) -> Outcome? {
    if takesNextLiterally {
      takesNextLiterally = false
      append(byte)
      return nil
    }
    switch byte {
    // A Ctrl-D typed before the prompt arrives as zero. Zero also marks a key that is turned off, so it comes first.
    case 0: return length == 0 ? .cancelled : nil
    case UInt8(ascii: "\n"), UInt8(ascii: "\r"): return .entered
    // Quitting would ask for a dump of memory that holds half a secret.
    case key(VINTR), key(VEOF), key(VQUIT): return .cancelled
    case key(VSUSP): return .suspended
    case key(VKILL): (length, hasOverflowed) = (0, false)
    case key(VLNEXT): takesNextLiterally = true
    case key(VWERASE):
      erase { $0 == UInt8(ascii: " ") }
      erase { $0 != UInt8(ascii: " ") }
    // Terminals disagree on what Backspace sends, and with no echo the user cannot see which.
    case key(VERASE), 0x08, 0x7f:
      erase(while: UTF8.isContinuation)
      length = max(length - 1, 0)
    default: append(byte)
    }
    return nil
  }

  private func key(_ index: Int32) -> UInt8 { keys[Int(index)] }

  private mutating func append(_ byte: UInt8) {
    guard length < buffer.count else {
      hasOverflowed = true
      return
    }
    buffer[length] = byte
    length += 1
  }

  private mutating func erase(while matches: (UInt8) -> Bool) {
    while length > 0, matches(buffer[length - 1]) { length -= 1 }
  }
}
