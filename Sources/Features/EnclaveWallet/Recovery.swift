import EnclaveAge
import EnclaveSystem

extension Wallet {
  /// A kind of way into a wallet without its TPM. Later releases may add more.
  public struct RecoveryKind: Hashable, Sendable, CustomStringConvertible {
    /// A stable name, such as `security-key`.
    public let description: String

    /// An ordinary age key.
    public static let recoveryKey: RecoveryKind = RecoveryKind(description: "recovery-key")
    /// An `age1tag1…` recipient, whose hardware decrypts through its own age plugin.
    public static let agePlugin: RecoveryKind = RecoveryKind(description: "age-plugin")
    /// A FIDO2 token.
    public static let securityKey: RecoveryKind = RecoveryKind(description: "security-key")
  }

  /// The ways into a wallet without its TPM. There is no default: the choice is the user's.
  public struct Recovery: Sendable {
    private enum Choice {
      case newKey(path: String)
      case known(Rescuer)
      case securityKey(SecurityKey)
    }

    /// A choice that is known to be in order. `save` puts any new key on the disk.
    struct Plan {
      let rescuers: () throws -> [Rescuer]
      var save: () throws -> Void = {}
    }

    private let choices: [Choice]

    /// No way in. The contents die with the TPM, or with the passcode, unless there is a backup.
    public static let unrecoverable: Recovery = Recovery(choices: [])

    /// A new recovery key, saved in a new file of mode 0600. That file is on the disk before the wallet is.
    public static func newKey(savedTo path: String) -> Recovery { Recovery(choices: [.newKey(path: path)]) }

    /// The `age1…` or `age1tag1…` recipient of a key that exists. A rescue trusts whoever knows it, so choose one that
    /// is unpublished.
    public static func recipient(_ text: String) throws -> Recovery {
      guard isForPlugin(text) else {
        return Recovery(choices: [.known(.recoveryKey(try X25519Recipient(parsing: text)))])
      }
      guard let key = TaggedStanza.recipient(text.filter { !$0.isWhitespace }) else {
        throw EnclaveError(
          .malformedInput, "The recipient is not a sound age1tag1 key.", hint: "Get it again from its age plugin.")
      }
      return Recovery(choices: [.known(.plugin(key))])
    }

    /// The token that is plugged in, with its PIN if it has one. Adding it takes two touches, and updates take none.
    public static func securityKey(_ token: SecurityKey) -> Recovery { Recovery(choices: [.securityKey(token)]) }

    /// Up to 16 ways, any one of which rescues the wallet.
    public static func any(of ways: [Recovery]) -> Recovery { Recovery(choices: ways.flatMap(\.choices)) }

    package static func isForPlugin(_ recipient: String) -> Bool {
      recipient.drop(while: \.isWhitespace).prefix(8).lowercased() == "age1tag1"
    }

    /// Fails now if a new key could not be saved.
    func plan(for wallet: Wallet) throws -> Plan {
      guard choices.count <= Rescuer.most else { throw Rescuer.tooMany }
      let plans = try choices.map { try Self.plan($0, for: wallet) }
      return Plan(
        rescuers: { try plans.flatMap { try $0.rescuers() } },
        save: { for plan in plans { try plan.save() } })
    }

    private static func plan(_ choice: Choice, for wallet: Wallet) throws -> Plan {
      switch choice {
      case .known(.plugin(let key))
      where (try? wallet.enclave.keys.list())?.contains(where: { (try? $0.key.get())?.publicKey == key }) == true:
        throw EnclaveError(
          .invalidArgument, "That recipient is a key in this very TPM, so it would be lost with the wallet's own.",
          hint: "Use a key on another machine or token.")
      case .known(let rescuer): return Plan(rescuers: { [rescuer] })
      case .securityKey(let token): return Plan(rescuers: { [try Rescuer(adding: token)] })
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
        return Plan(rescuers: { [.recoveryKey(identity.recipient)] }, save: save)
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
