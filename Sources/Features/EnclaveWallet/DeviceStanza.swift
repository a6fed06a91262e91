import EnclaveAge
import EnclaveCoding
import FoundationEssentials

/// Our entry in a wallet's age header: the device key, and the file key encrypted to it. See docs/reference/formats.md.
///
/// Anyone can encrypt to a public key, and a swapped seed means stolen deposits. So the device key also signs the file
/// key and the ways of rescue, and the signature travels inside the ciphertext.
struct DeviceStanza {
  private enum Envelope {
    /// With at most one rescuer, which is a recovery key.
    case first(ECIESMessage)
    case second(Box)
  }

  private static let family: String = FormatMark.walletStanza
  /// Frozen here, whatever a later release makes the default.
  private static let algorithm: ECIESAlgorithm = .eciesEncryptionCofactorVariableIVX963SHA256AESGCM
  private static let signatureLength: Int = 64
  fileprivate static let malformed: EnclaveError = EnclaveError(.malformedInput, "Its device key's entry is malformed.")

  let key: EnclaveKey
  private let envelope: Envelope

  var secondLock: SecondLock? { if case .second(let box) = envelope { box.lock } else { nil } }

  static func isOurs(_ stanza: AgeStanza) -> Bool { stanza.type.hasPrefix(family) }

  /// In the first format wherever that will do, so that release 1 opens it.
  static func make(
    fileKey: SecretBytes, rescuers: [Rescuer], key: EnclaveKey, lock: SecondLock.Open?, context: AuthenticationContext?
  ) throws
    -> AgeStanza
  {
    var (version, list): (Int, [UInt8]) = (1, [])
    if case .recoveryKey(let recipient)? = rescuers.first, rescuers.count == 1, lock == nil {
      list = recipient.bytes
    } else if !rescuers.isEmpty || lock != nil {
      (version, list) = (2, try Rescuer.encode(rescuers))
    }
    let signature = try key.blocking.signature(forDigest: digest(version, fileKey, list), context: context)
    let clear = fileKey + SecretBytes(signature.rawRepresentation + list)
    guard version == 1 else {
      return AgeStanza(type: family + "2", arguments: [], body: try Box(sealing: clear, to: key, lock: lock).encoded())
    }
    let sealed = try clear.withUnsafeBytes { try key.publicKey.encrypt($0, algorithm: algorithm) }
    let keyFile = key.dataRepresentation
    let length = Fields.bytes(of: UInt32(clamping: keyFile.count))
    return AgeStanza(type: family + "1", arguments: [], body: length + keyFile + sealed)
  }

  /// Checks all that can be checked with no TPM, so that damage never reaches a prompt or costs a try.
  init(_ stanza: AgeStanza, of wallet: Wallet) throws {
    if let version = UInt(stanza.type.dropFirst(Self.family.count)), version > 2 {
      throw EnclaveError(
        .newerFormat,
        "It was written by a later release: it has \(stanza.type), and this release reads up to \(Self.family)2.",
        hint: "Upgrade to use it.")
    }
    guard stanza.arguments.isEmpty else { throw Self.malformed }
    var key: EnclaveKey
    if stanza.type == Self.family + "2" {
      let box = try Box(decoding: stanza.body)
      key = try wallet.enclave.key(dataRepresentation: box.keyFile)
      envelope = .second(box)
    } else {
      let (length, rest) = (Int(clamping: Fields.number(stanza.body.prefix(4))), stanza.body.dropFirst(4))
      guard stanza.type == Self.family + "1", (0..<rest.count).contains(length) else { throw Self.malformed }
      key = try wallet.enclave.key(dataRepresentation: rest.prefix(length))
      envelope = .first(try ECIESMessage(Data(rest.dropFirst(length))))
    }
    key.owner = wallet.label
    self.key = key
    // Anyone can wrap a key that they know for a TPM to import, but only the TPM can make one that is fixed to it.
    guard key.wasGeneratedInTPM, !key.isAdopted, key.usage == .all else {
      throw Self.forged("its device key was not made for a wallet inside a TPM")
    }
  }

  func open(lock: SecondLock.Open?, context: AuthenticationContext?) throws -> (
    fileKey: SecretBytes, rescuers: [Rescuer]
  ) {
    let (version, opened) = try decrypt(lock: lock, context: context)
    guard let clear = opened else { throw Self.forged("its file key does not decrypt") }
    let fileKey = clear.prefix(FileKey.length)
    let rest = clear.withUnsafeBytes { Array($0.dropFirst(FileKey.length)) }
    let list = Array(rest.dropFirst(Self.signatureLength))
    guard let signature = try? P256Signature(rawRepresentation: rest.prefix(Self.signatureLength)),
      key.publicKey.isValidSignature(signature, forDigest: try Self.digest(version, fileKey, list)),
      let rescuers = try? Self.rescuers(in: list, version: version)
    else { throw Self.forged("its device key did not sign it") }
    return (fileKey, rescuers)
  }

  private func decrypt(lock: SecondLock.Open?, context: AuthenticationContext?) throws -> (version: Int, SecretBytes?) {
    switch envelope {
    case .second(let box): return (2, try box.open(with: key, lock: lock, context: context))
    case .first(let sealed):
      do {
        return (1, try key.blocking.decryptSecret(sealed, algorithm: Self.algorithm, context: context))
      } catch let error as EnclaveError where error.code == .verificationFailed {
        return (1, nil)
      }
    }
  }

  private static func rescuers(in list: [UInt8], version: Int) throws -> [Rescuer] {
    try version == 2 ? Rescuer.list(decoding: list) : list.isEmpty ? [] : [.recoveryKey(X25519Recipient(bytes: list))]
  }

  /// The zero byte keeps the message from being any text that a key might be asked to sign.
  private static func digest(_ version: Int, _ fileKey: SecretBytes, _ list: [UInt8]) throws -> [UInt8] {
    try (SecretBytes("\(family)\(version) wallet\0") + fileKey + SecretBytes(list)).withUnsafeBytes {
      try HashAlgorithm.sha256.hash($0)
    }
  }

  private static func forged(_ evidence: String) -> EnclaveError {
    EnclaveError(
      .verificationFailed, "It is damaged or forged: \(evidence).",
      hint: "Do not trust it. Use another copy or a backup.")
  }
}

/// The body of the second format.
private struct Box {
  private enum Tag {
    static let keyFile: UInt8 = 1
    static let lock: UInt8 = 2
    static let ephemeral: UInt8 = 3
    static let sealed: UInt8 = 4
  }

  let keyFile: [UInt8]
  let lock: SecondLock?
  private let ephemeral: P256PublicKey
  private var sealed: [UInt8] = []

  init(sealing clear: SecretBytes, to key: EnclaveKey, lock: SecondLock.Open?) throws {
    self.lock = lock?.lock
    let sender = try SoftwareP256Key()
    (keyFile, ephemeral) = (Array(key.dataRepresentation), sender.publicKey)
    sealed = try cipher(sender.sharedSecret(with: key.publicKey), key, lock).seal(
      clear, authenticating: preamble.encoded())
  }

  init(decoding body: [UInt8]) throws {
    do {
      var fields = try Fields(decoding: body[...])
      keyFile = try fields.take(Tag.keyFile)
      lock = try fields.takeIfPresent(Tag.lock).map(SecondLock.init(decoding:))
      ephemeral = try P256PublicKey(x963Representation: fields.take(Tag.ephemeral))
      sealed = try fields.take(Tag.sealed)
      try fields.finish()
    } catch {
      throw DeviceStanza.malformed
    }
  }

  func encoded() throws -> [UInt8] {
    var fields = preamble
    fields.put(Tag.sealed, sealed)
    return try fields.encoded()
  }

  func open(with key: EnclaveKey, lock: SecondLock.Open?, context: AuthenticationContext?) throws -> SecretBytes? {
    try cipher(key.blocking.sharedSecret(with: ephemeral, context: context), key, lock).open(
      sealed, authenticating: preamble.encoded())
  }

  private var preamble: Fields {
    var fields = Fields()
    fields.put(Tag.keyFile, keyFile)
    fields.put(Tag.lock, lock?.encoded)
    fields.put(Tag.ephemeral, ephemeral.point)
    return fields
  }

  private func cipher(_ agreed: P256SharedSecret, _ key: EnclaveKey, _ lock: SecondLock.Open?) throws -> OneTimeKey {
    try OneTimeKey(
      from: agreed.bytes + (lock?.secret ?? .empty), salt: ephemeral.point + key.publicKey.point,
      purpose: "enclave-ecies-v2 wrap")
  }
}
