import EnclaveCoding
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

/// One TPM's offer to take in a key under certain rules. It holds no secret.
///
/// Nothing in it proves that it came from a TPM, so take it only from a machine that you trust, by a way that you trust.
public struct ImportRequest: Sendable {
  private enum Tag {
    static let usage: UInt8 = 12
  }

  fileprivate static let kind: ArmoredRecord = ArmoredRecord(
    label: "ENCLAVE IMPORT REQUEST", noun: "The import request")

  fileprivate let parent: StorageParent
  fileprivate let guards: KeyGuards
  fileprivate let importParent: KeyBlob
  /// What the key will be for.
  public let usage: KeyUsage
  /// The text to send to whoever has the key.
  public let dataRepresentation: Data

  /// What the TPM will demand for each use of the key. The sender should check it.
  public var accessControl: AccessControl { guards.accessControl }

  /// Reads a request. It refuses one whose parent could hand the key out again.
  public init(dataRepresentation: some DataProtocol) throws {
    self = try Self.kind.read(dataRepresentation, Self.init(taking:))
  }

  fileprivate init(taking fields: inout Fields) throws {
    dataRepresentation = try Self.kind.text(of: fields)
    parent = try StorageParent(taking: &fields)
    guards = try KeyGuards(taking: &fields)
    usage = KeyUsage(rawValue: try fields.take(Tag.usage, length: 1).first ?? 0)
    guard let importParent = guards.importParent, (try? usage.attributes()) != nil else { throw Fields.malformed }
    self.importParent = importParent
  }

  fileprivate init(parent: StorageParent, guards: KeyGuards, usage: KeyUsage) throws {
    var fields = Fields()
    parent.put(into: &fields)
    guards.put(into: &fields)
    fields.put(Tag.usage, [usage.rawValue])
    try self.init(taking: &fields)
  }

  /// Encrypts a private key so that only the request's TPM can unwrap it, and only under the request's rules. This needs no TPM.
  ///
  /// - Parameters:
  ///   - privateKey: A P-256 key, as PKCS#8 or SEC 1, in PEM or DER.
  ///   - context: Where the key's password comes from, if the rules have one. It is wrapped with the key.
  /// - Returns: Text, for `KeyStore.import`.
  public func wrap(privateKey: SecretBytes, context: AuthenticationContext? = nil) throws -> Data {
    let key = try SoftwareP256Key(parsing: privateKey)
    let password = try guards.passwordSalt.map { salt in
      let demand = Enclave.newPassword(for: nil, label: "the wrapped key", salt: salt)
      guard let answer = try context?.ask(demand) else { throw demand.unanswered }
      return answer.unprovenValue
    }
    let duplicate = try Duplicate(
      key, authValue: password ?? .empty, as: guards.publicArea(usage: usage, point: key.publicKey),
      for: importParent.publicArea)
    return try WrappedKey(request: self, duplicate: duplicate).text()
  }
}

/// The answer to a request, with that request inside it, so that the machine which asked has nothing to remember.
private struct WrappedKey {
  private enum Tag {
    static let request: UInt8 = 1
    static let point: UInt8 = 2
    static let duplicate: UInt8 = 3
    static let seed: UInt8 = 4
  }

  static let kind: ArmoredRecord = ArmoredRecord(label: "ENCLAVE WRAPPED KEY", noun: "The wrapped key")

  let request: ImportRequest
  let duplicate: Duplicate

  func text() throws -> Data {
    var fields = Fields()
    fields.put(Tag.request, Array(request.dataRepresentation))
    fields.put(Tag.point, try duplicate.blob.publicArea.p256PublicKey().point)
    fields.put(Tag.duplicate, duplicate.blob.privateArea)
    fields.put(Tag.seed, duplicate.seed)
    return try Self.kind.text(of: fields)
  }

  static func taking(_ fields: inout Fields) throws -> WrappedKey {
    let request = try ImportRequest(dataRepresentation: fields.take(Tag.request))
    let area = try request.guards.publicArea(
      usage: request.usage, point: P256PublicKey(x963Representation: fields.take(Tag.point)))
    let blob = try KeyBlob(publicArea: area, privateArea: fields.take(Tag.duplicate))
    return WrappedKey(request: request, duplicate: try Duplicate(blob: blob, seed: fields.take(Tag.seed)))
  }
}

/// A record that travels as one PEM block.
private struct ArmoredRecord: Sendable {
  private static let format: RecordFormat = RecordFormat(version: 1)

  let label: String
  let noun: String

  func text(of fields: Fields) throws -> Data {
    Data(PEMBlock(label: label, bytes: try Self.format.encode(fields)).text.utf8)
  }

  func read<Value>(_ input: some DataProtocol, _ take: (inout Fields) throws -> Value) throws -> Value {
    guard input.count <= KeyFile.maximumLength else {
      throw EnclaveError(.inputTooLarge, "\(noun) is over the limit of 1 MiB.")
    }
    return try RecordFormat.reading(noun, remedy: "Check that it is the right file, and that it came whole.") {
      let blocks = try PEMBlock.all(unwrapping: input)
      guard let block = blocks.first, blocks.map(\.label) == [label] else {
        throw EnclaveError(.malformedInput, "It is not one \(label) block.")
      }
      var fields = try Self.format.decode(block.bytes).fields
      let value = try take(&fields)
      try fields.finish()
      return value
    }
  }
}

extension KeyStore {
  /// Asks for a key that is made elsewhere, such as a group's or one with a backup. This stores nothing.
  public func importRequest(
    accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all, context: AuthenticationContext? = nil
  )
    async throws -> ImportRequest
  {
    try await BlockingPool.run {
      try blocking.importRequest(accessControl: accessControl, usage: usage, context: context)
    }
  }

  /// Stores what `ImportRequest.wrap` made. The key is unwrapped only inside the TPM, and cannot leave it again.
  @discardableResult
  public func `import`(_ name: String, wrapped: Data, context: AuthenticationContext? = nil) async throws -> EnclaveKey
  {
    try await BlockingPool.run { try blocking.import(name, wrapped: wrapped, context: context) }
  }
}

extension KeyStore.Blocking {
  /// Asks for a key that is made elsewhere.
  public func importRequest(
    accessControl: AccessControl = .privateKeyUsage, usage: KeyUsage = .all, context: AuthenticationContext? = nil
  )
    throws -> ImportRequest
  {
    let (enclave, credentials) = (store.enclave, Credentials(context))
    _ = try usage.attributes()
    try enclave.requireOwnHome()
    let presence = try enclave.presenceToPin(accessControl.rules.user)
    let salt = accessControl.rules.hasPassword ? try randomBytes(count: 32) : nil
    return try enclave.withTPM(credentials) { tpm in
      let pinned = try enclave.guardsToPin(accessControl, presence: presence, passwordSalt: salt, in: tpm, credentials)
      return try StorageParent.withDefault(for: enclave, in: tpm, credentials) { parent in
        let reference = try parent.reference(in: tpm)
        let importParent = try Prover(tpm, saltingTo: reference).proving(.empty, isLastUse: true) {
          try tpm.create(.importParentTemplate(), authValue: .empty, under: reference, in: $0)
        }
        let guards = try KeyGuards(
          accessControl, passcode: pinned.passcode, presence: presence, pcrs: pinned.pcrs, passwordSalt: salt,
          importParent: importParent)
        return try ImportRequest(parent: parent, guards: guards, usage: usage)
      }
    }
  }

  /// Stores what `ImportRequest.wrap` made.
  @discardableResult
  public func `import`(_ name: String, wrapped: Data, context: AuthenticationContext? = nil) throws -> EnclaveKey {
    try store.requireAbsent(name)
    let (wrapped, credentials) = (try WrappedKey.kind.read(wrapped, WrappedKey.taking), Credentials(context))
    let request = wrapped.request
    let key = try store.enclave.withTPM(credentials) { tpm in
      let blob = try request.parent.find(for: "the wrapped key", in: tpm, credentials) { parent in
        do {
          return try tpm.using(request.importParent, under: parent, to: .import) {
            try tpm.import(wrapped.duplicate, under: $0, $1)
          }
        } catch let error as EnclaveError where error.blamesParameter {
          throw EnclaveError(
            .malformedInput, "The TPM cannot unwrap the key: it, or its rules, were changed on the way.",
            hint: "Have it wrapped again.",
            tpmCode: error.tpmCode)
        }
      }
      let file = try KeyFile(blob: blob, parent: request.parent, origin: tpm.keyOrigin(), guards: request.guards)
      let key = EnclaveKey(file: file, name: name, enclave: store.enclave)
      _ = try key.load(into: tpm, credentials)
      if try file.guards.passcode?.isAlive(in: tpm) == false { throw key.passcodeIsGone }
      return key
    }
    return try store.add(key.file, as: name)
  }
}

extension TPM {
  /// Lends an import parent for one of the two commands that its policy allows.
  func using<Value>(
    _ importParent: KeyBlob, under parent: Handle, to command: CommandCode,
    _ body: (Handle, Authorization) throws -> Value
  ) throws -> Value {
    let (loaded, path) = (
      try load(importParent, under: parent), try PublicArea.importParentPolicy().path { $0.contains(.command(command)) }
    )
    defer { try? flush(loaded) }
    return try Prover(self, saltingTo: parent).satisfying(path) { try body(loaded, $0.authorization(isLastUse: true)) }
  }
}
