// EnclaveWallet: age files that this machine's TPM opens, and the ways to get them back without it.

import EnclaveSystem
import FoundationEssentials
@_exported import TPMEnclave

/// A file whose contents are encrypted to a key that cannot leave one TPM, and to a recovery key for when that TPM
/// is gone.
///
/// The file is all there is: it carries its own device key, and it is an ordinary age file, so `age -d` rescues it too.
/// It is only ever replaced whole, and no plaintext is written anywhere but where `open` is told to.
public struct Wallet: Sendable {
  /// The most that `open(context:)` holds in memory: 64 MiB.
  package static let maximumLengthInMemory: Int = 64 << 20

  /// Where the file is, or will be.
  public let path: String
  let enclave: Enclave
  let expectedKey: String?
  let progress: (@Sendable (Int) -> Void)?

  /// Names a wallet, and touches nothing.
  ///
  /// - Parameters:
  ///   - path: Where the file is, or will be.
  ///   - enclave: The TPM that the wallet is bound to, and the home whose passcode it uses.
  ///   - expectedKey: The thumbprint of the device key. Someone who can use this TPM could swap in a wallet of their
  ///     own; with this, it is refused.
  ///   - progress: Told the count of bytes done so far, on the thread that does the work.
  public init(path: String, enclave: Enclave, expectedKey: String? = nil, progress: (@Sendable (Int) -> Void)? = nil) {
    self.path = path
    self.enclave = enclave
    self.expectedKey = expectedKey
    self.progress = progress
  }

  /// Makes the wallet, under a new device key. It authenticates, because that key signs what it protects.
  ///
  /// - Parameters:
  ///   - contents: What to keep.
  ///   - accessControl: What opening will take.
  ///   - recovery: The way back in without this TPM.
  ///   - options: `replacing` overwrites a file that is there, and `armored` writes text.
  ///   - context: Where the passcode or password comes from.
  /// - Returns: What the new file says of itself.
  @discardableResult
  public func create(
    _ contents: Contents, accessControl: AccessControl = .userPresence, recovery: Recovery, options: Options = [],
    context: AuthenticationContext? = nil
  ) async throws -> Info {
    try await BlockingPool.run {
      try blocking.create(
        contents, accessControl: accessControl, recovery: recovery, options: options, context: context)
    }
  }

  /// The contents, up to 64 MiB, once all of the file has proved authentic.
  public func open(context: AuthenticationContext? = nil) async throws -> Data {
    try await BlockingPool.run { try blocking.open(context: context) }
  }

  /// Writes contents of any size to a file of mode 0600, which appears only once all has proved authentic.
  public func open(to destination: String, options: Options = [], context: AuthenticationContext? = nil) async throws {
    try await BlockingPool.run { try blocking.open(to: destination, options: options, context: context) }
  }

  /// Hands over contents of any size, piece by piece. Each piece is authentic, but the whole is complete only if this
  /// returns. `receive` must not keep the buffer.
  public func stream(
    context: AuthenticationContext? = nil, to receive: @escaping @Sendable (UnsafeRawBufferPointer) throws -> Void
  ) async throws {
    try await BlockingPool.run { try blocking.stream(context: context, to: receive) }
  }

  /// Replaces the contents, and keeps the device key and the recovery key. Empty contents need `allowingEmpty`.
  public func update(_ contents: Contents, options: Options = [], context: AuthenticationContext? = nil) async throws {
    try await BlockingPool.run { try blocking.update(contents, options: options, context: context) }
  }

  /// Moves the wallet to a new device key. It keeps the access control and the recovery key unless given new ones.
  /// Copies of the old file stay valid.
  @discardableResult
  public func rekey(
    accessControl: AccessControl? = nil, recovery: Recovery? = nil, options: Options = [],
    context: AuthenticationContext? = nil
  ) async throws -> Info {
    try await BlockingPool.run {
      try blocking.rekey(accessControl: accessControl, recovery: recovery, options: options, context: context)
    }
  }

  /// Writes the contents to an age file that `password` alone opens, on any machine.
  public func backUp(
    to destination: String, password: SecretBytes, options: Options = [], context: AuthenticationContext? = nil
  ) async throws {
    try await BlockingPool.run {
      try blocking.backUp(to: destination, password: password, options: options, context: context)
    }
  }

  /// Makes the wallet, under a new device key, from another machine's wallet or from a backup.
  ///
  /// With no `recovery`, the key or token that rescued it is the new wallet's only way of rescue. From a backup, `recovery` is needed.
  @discardableResult
  public func restore(
    from source: String, using secret: RescueSecret, accessControl: AccessControl = .userPresence,
    recovery: Recovery? = nil, options: Options = [], context: AuthenticationContext? = nil
  ) async throws -> Info {
    try await BlockingPool.run {
      try blocking.restore(
        from: source, using: secret, accessControl: accessControl, recovery: recovery, options: options,
        context: context)
    }
  }

  /// Proves that `secret` would rescue all of a wallet or backup. It needs no TPM, and shows no plaintext.
  public static func check(_ source: String, using secret: RescueSecret) async throws {
    try await BlockingPool.run { try Blocking.check(source, using: secret) }
  }

  /// What the file says of itself. This needs no TPM, so none of it is authenticated.
  public func info() throws -> Info { try DeviceFile(self).info }

  /// The same operations for code that is not `async`. They block the calling thread.
  public var blocking: Blocking { Blocking(wallet: self) }

  /// The blocking forms of a wallet's operations.
  public struct Blocking: Sendable {
    let wallet: Wallet
  }
}

extension Wallet {
  /// What a wallet's file says of itself.
  public struct Info: Sendable {
    /// Kept from users: whoever signs freely with the device key can vouch for any contents.
    package let key: EnclaveKey
    /// The kind of each entry that the file has for a rescue. Only `check` proves that a key or a token fits one.
    public let recovery: [RecoveryKind]
    /// Whether one of those is for a recovery key.
    public let hasRecoveryKey: Bool
    /// Whether opening takes the stretched password as well as the TPM.
    public let hasSecondLock: Bool
    package let isArmored: Bool
    /// The length of the contents, where the file's length tells it.
    package let contentLength: Int?

    init(key: EnclaveKey, recovery: [RecoveryKind], hasSecondLock: Bool, isArmored: Bool, contentLength: Int?) {
      (self.key, self.recovery, hasRecoveryKey) = (key, recovery, recovery.contains(.recoveryKey))
      (self.hasSecondLock, self.isArmored, self.contentLength) = (hasSecondLock, isArmored, contentLength)
    }

    /// The thumbprint of the device key, for `expectedKey`.
    public var keyThumbprint: String { key.publicKey.thumbprint }
    /// What opening takes.
    public var accessControl: AccessControl { key.accessControl }
    /// Whether the device key belongs to a software TPM.
    public var isSoftware: Bool { key.isSoftware }
  }

  /// Choices about writing. An operation ignores those that do not bear on it.
  public struct Options: OptionSet, Sendable {
    /// The bits of the set.
    public let rawValue: UInt8

    /// Makes a set from its bits.
    public init(rawValue: UInt8) { self.rawValue = rawValue }

    /// Overwrites a file that is there, unless it cannot be made again, as a key cannot. A wallet takes the place of
    /// a wallet, and a wallet's backup that of a wallet's backup.
    public static let replacing: Options = Options(rawValue: 1)
    /// Writes age's text form. A wallet that has it keeps it.
    public static let armored: Options = Options(rawValue: 2)
    /// Lets empty contents take the place of a wallet's or a backup's.
    public static let allowingEmpty: Options = Options(rawValue: 4)
    /// Makes a new device key's password a second lock, so that each guess costs a scrypt even if the TPM is broken open.
    /// It takes 256 MiB, and `applicationPassword` among the rules. A rekey keeps it for as long as there is a password.
    public static let secondLock: Options = Options(rawValue: 8)
    /// Has a rekey drop the second lock.
    public static let withoutSecondLock: Options = Options(rawValue: 16)
    /// Has a rekey add its `recovery` to the ways of rescue that the wallet has, and not replace them.
    public static let keepingRecovery: Options = Options(rawValue: 32)
  }
}
