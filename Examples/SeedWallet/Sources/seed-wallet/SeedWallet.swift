import EnclaveWallet
import Foundation

/// Keeps a random 32-byte seed that only this machine, with its user, can open.
@main
enum SeedWallet {
  static let usage: String = """
    usage: seed-wallet new WALLET RECOVERY_FILE
           seed-wallet reveal WALLET
           seed-wallet rescue WALLET RECOVERY_FILE
    """

  static func main() async {
    let words = Array(CommandLine.arguments.dropFirst())
    do {
      switch (words.first, words.count) {
      case ("new", 3): try await new(words[1], recoveryFile: words[2])
      case ("reveal", 2): try await reveal(words[1])
      case ("rescue", 3): try await rescue(words[1], recoveryFile: words[2])
      default: fail(usage)
      }
    } catch let error as EnclaveError where error.code == .wrongTPM {
      fail("This wallet is from another machine. Run `seed-wallet rescue` with its recovery key.")
    } catch {
      fail("\(error)")
    }
  }

  static func new(_ path: String, recoveryFile: String) async throws {
    let seed = SecretBytes((0..<32).map { _ in UInt8.random(in: .min ... .max) })
    let wallet = Wallet(path: path, enclave: try await enclaveWithPasscode())
    try await wallet.create(
      .secret(seed), recovery: .newKey(savedTo: recoveryFile), context: user("Create your wallet"))
    print("Move \(recoveryFile) off this machine. It is the only way back in if this one is lost.")
  }

  static func reveal(_ path: String) async throws {
    let seed = try await Wallet(path: path, enclave: .open()).open(context: user("Show your seed"))
    print(seed.map { String(format: "%02x", $0) }.joined())
  }

  static func rescue(_ path: String, recoveryFile: String) async throws {
    let key = try Wallet.RescueSecret.recoveryKey(SecretBytes(Data(contentsOf: URL(filePath: recoveryFile))))
    let wallet = Wallet(path: path, enclave: try await enclaveWithPasscode())
    try await wallet.restore(from: path, using: key, options: .replacing, context: user("Move your wallet here"))
    print("The wallet now belongs to this machine. Its recovery key is the same.")
  }

  /// A wallet needs its user by default, and that rests on the passcode.
  static func enclaveWithPasscode() async throws -> Enclave {
    let enclave = try Enclave.open()
    if try await !enclave.status().isPasscodeSet { try await enclave.setPasscode(context: user("Protect your wallet")) }
    return enclave
  }

  static func user(_ reason: String) -> AuthenticationContext {
    AuthenticationContext(reason: reason, credentials: .automatic)
  }

  static func fail(_ message: String) -> Never {
    FileHandle.standardError.write(Data((message + "\n").utf8))
    exit(1)
  }
}
