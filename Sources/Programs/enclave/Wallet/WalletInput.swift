import EnclaveCommandLine
import EnclaveWallet

/// What goes into a wallet: a file, a pipe, or one line typed without echo. Nothing is read or asked until the library
/// has found all else in order. Its blocking calls read on the caller's thread alone.
final class WalletInput: @unchecked Sendable {
  private let arguments: Arguments
  private let input: Input
  private var afterFirstRead: (() throws -> Void)?
  /// What is left of the typed line.
  private var typed: SecretBytes?

  /// `afterFirstRead` may prompt: by then, a program that feeds the pipe is done with its own prompts.
  init(_ arguments: Arguments, afterFirstRead: (() throws -> Void)? = nil) throws {
    self.arguments = arguments
    self.afterFirstRead = afterFirstRead
    input = try Input(arguments[.input])
  }

  var length: Int? { input.length }

  var contents: Wallet.Contents { .reading { try self.read(into: $0) } }

  private func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    let count = try input.isTerminal ? readTyped(into: buffer) : input.read(into: buffer)
    try afterFirstRead.take()?()
    return count
  }

  /// Asked twice, since a slip in a seed that nobody saw would show only when it is too late.
  private func readTyped(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    let request = "The wallet needs a secret to hold: one line, which is kept without its line end."
    var rest = try typed ?? arguments.ask(for: .value, isNew: true, request, or: .input)
    defer { typed = rest }
    return rest.moveStart(into: buffer)
  }
}
