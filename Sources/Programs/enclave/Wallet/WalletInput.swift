import EnclaveCoding
import EnclaveCommandLine
import EnclaveWallet

/// What goes into a wallet: a file, a pipe, or one line typed without echo. Nothing is read or asked until the library
/// has found all else in order. Its blocking calls read on the caller's thread alone.
final class WalletInput: @unchecked Sendable {
  private let arguments: Arguments
  private let input: Input
  private let replaced: String?
  private var afterFirstRead: (() throws -> Void)?
  /// What is left of the typed line.
  private var typed: SecretBytes?

  /// `replacing` is the wallet whose contents this takes the place of.
  /// `afterFirstRead` may prompt: by then, a program that feeds the pipe is done with its own prompts.
  init(_ arguments: Arguments, replacing: String? = nil, afterFirstRead: (() throws -> Void)? = nil) throws {
    self.arguments = arguments
    replaced = replacing
    self.afterFirstRead = afterFirstRead
    input = try arguments.secretInput()
  }

  var length: Int? { input.length }

  var contents: Wallet.Contents { .reading { try self.read(into: $0) } }

  private func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    let count = try input.isTerminal ? readTyped(into: buffer) : input.read(into: buffer)
    try afterFirstRead.take()?()
    return count
  }

  private func readTyped(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    var rest = try typed ?? ask()
    defer { typed = rest }
    return rest.moveStart(into: buffer)
  }

  /// Asked twice, since a slip in a seed that nobody saw would show only when it is too late.
  private func ask() throws -> SecretBytes {
    var request = "The wallet needs a secret to hold"
    if let replaced {
      let warning = "What you type will replace all that the wallet \(replaced.printable) holds, for good."
      // Someone who expects to be asked for the passcode would otherwise store it in place of a seed.
      if arguments.mayPrompt { try arguments.confirm("Replace its contents?", warning: warning) }
      request = "The wallet \(replaced) needs its new contents, not its passcode"
    }
    return try arguments.ask(
      for: .value, isNew: true, "\(request): one line, which is kept without its line end.", or: .input)
  }
}
