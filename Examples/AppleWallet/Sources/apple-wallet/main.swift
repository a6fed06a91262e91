import Foundation

func stop(_ message: String, status: Int32) -> Never {
  FileHandle.standardError.write(Data("\(message)\n".utf8))
  exit(status)
}

do {
  switch Array(CommandLine.arguments.dropFirst()) {
  case ["new"]: try Wallet.create()
  case ["reveal"]: print(try await Wallet.reveal().map { String(format: "%02x", $0) }.joined())
  default: stop("Usage: apple-wallet new | reveal", status: 2)
  }
} catch {
  stop(error.localizedDescription, status: 1)
}
