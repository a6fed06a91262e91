import EnclaveAge
import EnclaveSystem

extension Wallet {
  /// The way into a wallet without its TPM. There is no default: the choice is the user's.
  public struct Recovery: Sendable {
    private enum Choice {
      case newKey(path: String)
      case recipient(X25519Recipient?)
    }

    private let choice: Choice

    /// No way in. The contents die with the TPM, or with the passcode, unless there is a backup.
    public static let unrecoverable: Recovery = Recovery(nil)

    /// A new recovery key, saved in a new file of mode 0600. That file is on the disk before the wallet is.
    public static func newKey(savedTo path: String) -> Recovery { Recovery(choice: .newKey(path: path)) }

    /// The `age1…` recipient of a key that exists. A rescue trusts whoever knows it, so choose one that is unpublished.
    public static func recipient(_ text: String) throws -> Recovery { Recovery(try X25519Recipient(parsing: text)) }

    init(_ recipient: X25519Recipient?) { choice = .recipient(recipient) }

    private init(choice: Choice) { self.choice = choice }

    /// Fails now if a new key could not be saved. `save` puts it on the disk.
    func prepare(for wallet: Wallet) throws -> (recipient: X25519Recipient?, save: () throws -> Void) {
      switch choice {
      case .recipient(let recipient): return (recipient, {})
      case .newKey(let path):
        guard !Files.isSamePlace(path, wallet.path) else {
          throw EnclaveError(.invalidArgument, "The recovery key and the wallet need files of their own.")
        }
        try wallet.enclave.paths.requireApartFromKeys(path)
        let identity = try X25519Identity()
        let file = try Self.refusingToReplace { try AtomicFile(path: path, mode: 0o600, replacing: false) }
        guard !file.isStream else {
          throw EnclaveError(
            .invalidArgument, "A recovery key must go to a file, so that it is known to be kept.",
            hint: "To keep it off this machine, make it elsewhere and give its recipient.")
        }
        func save() throws {
          try file.write(identity.fileContents())
          try Self.refusingToReplace(file.commit)
        }
        return (identity.recipient, save)
      }
    }

    private static func refusingToReplace<Value>(_ body: () throws -> Value) throws -> Value {
      do { return try body() } catch let error as EnclaveError where error.code == .alreadyExists {
        throw EnclaveError(
          .alreadyExists, error.message,
          hint: "A recovery key's file is never replaced, since some wallet may depend on it. Choose another name.")
      }
    }
  }
}
