import EnclaveCoding
import FoundationEssentials

/// Vault keys, by the identifier of their record.
typealias VaultKeys = [[UInt8]: SecretBytes]

/// One passphrase of a vault. It never changes, and its identifier is its file's SHA-256.
struct Record {
  private enum Tag {
    static let date: UInt8 = 1
    static let hint: UInt8 = 2
    static let salt: UInt8 = 3
    static let workFactor: UInt8 = 4
    static let ancestors: UInt8 = 5
  }

  /// 1 GiB of memory. A planted record must not be able to ask for more.
  private static let maximumWorkFactor: Int = 20
  private static let maximumHintLength: Int = 1024
  private static let maximumAncestors: Int = 2000
  private static let keyLength: Int = 32

  let file: HashedFile
  let date: Int64
  let hint: String
  /// Every record that this one replaces, however remotely, so that an old one which a sync brings back is no fork.
  let ancestors: [[UInt8]]
  private let salt: [UInt8]
  private let workFactor: Int
  private let heading: [UInt8]
  private let wrappedKeys: [UInt8]
  private let checkValue: SecretBytes

  var identifier: [UInt8] { file.digest }

  init(_ file: HashedFile) throws {
    let content = try file.read(limit: 1 << 20)
    var fields: Fields
    (fields, heading) = try FileHeading.record.decode(content)
    self.file = file
    (date, hint) = (try fields.takeSigned(Tag.date), try fields.takeText(Tag.hint))
    (salt, workFactor) = (try fields.take(Tag.salt, length: 32), Int(try fields.takeNumber(Tag.workFactor)))
    ancestors = try fields.take(Tag.ancestors, each: 32)
    try fields.finish()
    let (rest, wrappedLength) = (
      content.dropFirst(heading.count), ancestors.count * Self.keyLength + OneTimeKey.tagLength
    )
    guard rest.count == wrappedLength + 32, workFactor > 0 else { throw Fields.malformed }
    guard workFactor <= Self.maximumWorkFactor else {
      throw EnclaveError(
        .inputTooLarge, "Its work factor is \(workFactor), and the limit is \(Self.maximumWorkFactor).")
    }
    (wrappedKeys, checkValue) = (Array(rest.prefix(wrappedLength)), SecretBytes(rest.suffix(32)))
  }

  static func requireValid(hint: String) throws {
    guard hint.utf8.count <= maximumHintLength else {
      throw EnclaveError(.inputTooLarge, "The hint is over the limit of \(maximumHintLength) bytes.")
    }
  }

  /// Adds a record that wraps `older` for good, and returns it with its key.
  static func add(passphrase: SecretBytes, hint: String, wrapping older: VaultKeys, to vault: Vault) throws -> (
    record: Record, key: SecretBytes
  ) {
    guard older.count <= maximumAncestors else {
      throw EnclaveError(.inputTooLarge, "A vault's passphrase can be changed \(maximumAncestors) times at most.")
    }
    let (salt, sorted) = (try randomBytes(count: 32), older.sorted { $0.key.lexicographicallyPrecedes($1.key) })
    var fields = Fields()
    fields.put(Tag.date, signed: Date.now.milliseconds)
    fields.put(Tag.hint, Array(hint.utf8))
    fields.put(Tag.salt, salt)
    fields.put(Tag.workFactor, number: UInt32(clamping: vault.workFactor))
    fields.put(Tag.ancestors, sorted.flatMap(\.key))
    let heading = try FileHeading.record.encode(fields)
    let (key, checkKey) = try stretch(passphrase, salt: salt, workFactor: vault.workFactor)
    let body =
      try heading + wrappingKey(key, salt).seal(SecretBytes(joining: sorted.map(\.value)), authenticating: heading)
    let check = try KeyDerivation.hmac(.sha256, key: checkKey, message: body).withUnsafeBytes(Array.init)
    return (try Record(VaultFolder(vault.path).add(record: body + check)), key)
  }

  /// The vault key, or nil if the passphrase is not this record's.
  func key(for passphrase: SecretBytes) throws -> SecretBytes? {
    let (key, checkKey) = try Self.stretch(passphrase, salt: salt, workFactor: workFactor)
    return try KeyDerivation.hmac(.sha256, key: checkKey, message: heading + wrappedKeys) == checkValue ? key : nil
  }

  /// `key` and all of its ancestors, or nil if it is not this record's key.
  func keys(under key: SecretBytes) throws -> VaultKeys? {
    guard let older = try Self.wrappingKey(key, salt).open(wrappedKeys, authenticating: heading) else { return nil }
    var keys: VaultKeys = [identifier: key]
    older.withUnsafeBytes { bytes in
      for (index, ancestor) in ancestors.enumerated() {
        keys[ancestor] = SecretBytes(
          UnsafeRawBufferPointer(rebasing: bytes.dropFirst(index * Self.keyLength).prefix(Self.keyLength)))
      }
    }
    return keys
  }

  private static func wrappingKey(_ key: SecretBytes, _ salt: [UInt8]) throws -> OneTimeKey {
    try OneTimeKey(from: key, salt: salt, purpose: "enclave-vault ancestors")
  }

  private static func stretch(_ passphrase: SecretBytes, salt: [UInt8], workFactor: Int) throws -> (
    SecretBytes, SecretBytes
  ) {
    let text = passphrase.withoutLineEnds.normalizedToNFC()
    guard !text.isEmpty else { throw EnclaveError(.malformedInput, "The passphrase is empty.") }
    let stretched = try KeyDerivation.scrypt(password: text, salt: salt, workFactor: workFactor, count: keyLength)
    return (try stretched.derivedKey("enclave-vault key"), try stretched.derivedKey("enclave-vault check"))
  }
}

extension SecretBytes {
  func derivedKey(_ purpose: String) throws -> SecretBytes {
    try KeyDerivation.hkdf(.sha256, secret: self, salt: [UInt8](), sharedInfo: Array(purpose.utf8), count: 32)
  }
}

/// A vault's records as they are now.
struct Records {
  /// Each costs a run of scrypt for every passphrase that is tried.
  private static let maximumSides: Int = 16

  let all: [Record]
  /// Those that none replaces. More than one is a fork; dates decide nothing.
  let current: [Record]
  /// Records that cannot be read. One of them may be the newest.
  let problems: [EnclaveError]
  private let listed: Set<[UInt8]>

  /// Whatever is there, even if it does not make a vault that opens.
  init(foundIn folder: VaultFolder) throws {
    var (all, problems): ([Record], [(file: HashedFile, error: EnclaveError)]) = ([], [])
    var listed: Set<[UInt8]> = []
    var unread = try folder.recordFiles()
    while !unread.isEmpty {
      for file in unread {
        listed.insert(file.digest)
        do { all.append(try file.reading { try Record(file) }) } catch let error as EnclaveError {
          if error.code != .notFound { problems.append((file, error)) }
        }
      }
      // A migration removes a record only once another has replaced it, which may be newer than the listing.
      let hasVanished = all.count + problems.count < listed.count
      unread = hasVanished ? try folder.recordFiles().filter { !listed.contains($0.digest) } : []
    }
    let replaced = Set(all.flatMap(\.ancestors))
    self.all = all
    self.listed = listed
    current = all.filter { !replaced.contains($0.identifier) }
    self.problems = problems.filter { !replaced.contains($0.file.digest) }.map(\.error)
  }

  init(in folder: VaultFolder) throws {
    try self.init(foundIn: folder)
    guard !current.isEmpty else { throw problems.first ?? Self.noVault(in: folder) }
    guard current.count <= Self.maximumSides else {
      throw EnclaveError(.inputTooLarge, "The vault has over \(Self.maximumSides) passphrases in force.")
    }
  }

  static let fork: EnclaveError = EnclaveError(
    .conflict, "The passphrase was changed in two places, and each one opens only its side.",
    cause: .vaultForked, hint: "Change the passphrase, giving both, to join them.")

  static func noVault(in folder: VaultFolder) -> EnclaveError {
    EnclaveError(
      .notFound, "There is no vault in \(folder.path.printable).", cause: .noVault,
      hint: "Make one, or let the sync finish.")
  }

  /// Whether a record has come since these were read.
  func areOutdated(in folder: VaultFolder) throws -> Bool {
    try folder.recordFiles().contains { !listed.contains($0.digest) }
  }

  /// Why the disk did not give up a record. If nothing opens, that is the likely cause, and not the passphrase.
  var diskFailure: EnclaveError? { problems.first { $0.code == .inputOutput } }

  /// Those of removed records too.
  var knownIdentifiers: [[UInt8]] { Array(Set(all.flatMap { [$0.identifier] + $0.ancestors })) }
}
