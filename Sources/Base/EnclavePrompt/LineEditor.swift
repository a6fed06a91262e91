import EnclaveSystem
import Glibc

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
