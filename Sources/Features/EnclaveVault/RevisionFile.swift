import EnclaveCoding
import FoundationEssentials
import TPMEnclave

/// One revision of a note, encrypted under one record. After a migration, several files can hold the same revision.
///
/// A file of version 2 is no revision but a prune mark. It names revisions that were removed, and its parents are the
/// revisions that were current then, so that a machine which has the mark but not those knows that it is behind.
struct RevisionFile {
  /// What stays the same when a revision is encrypted again.
  struct Content {
    let name: String
    let identifier: [UInt8]
    /// One that is listed twice was missing when this was written, and is given up.
    let parents: [[UInt8]]
    let isDeletion: Bool
    let date: Int64
    /// Empty except in a prune mark.
    var pruned: [[UInt8]] = []
  }

  private enum Tag {
    static let record: UInt8 = 1
    static let note: UInt8 = 2
    static let revision: UInt8 = 3
    static let parents: UInt8 = 4
    static let isDeletion: UInt8 = 5
    static let salt: UInt8 = 6
    static let labelLength: UInt8 = 7
    static let bodyLength: UInt8 = 8
    static let pruned: UInt8 = 9
  }

  static let identifierLength: Int = 16
  static let maximumParents: Int = 1000
  /// Room for the heading with the most parents, and the longest name.
  static let longestStart: Int = 20_000
  private static let markVersion: UInt8 = 2

  let file: HashedFile
  let record: [UInt8]
  let note: [UInt8]
  let content: Content
  let length: Int
  /// Why the contents cannot be read, as far as that is known. The revision's place in its history is sure all the same.
  private(set) var damage: EnclaveError?
  private let heading: [UInt8]
  private let bodyStart: Int
  private let bodyKey: OneTimeKey

  /// Reads and authenticates all but the body. `missingKey` explains a record whose key is not at hand.
  init(_ file: HashedFile, in note: [UInt8], keys: VaultKeys, missingKey: ([UInt8]) -> EnclaveError) throws {
    let (start, fileLength) = try HashedFile.peek(Self.longestStart, at: file.path)
    let failsItsName = try start.count == fileLength && HashAlgorithm.sha256.hash(start) != file.digest
    do {
      try self.init(file, start: start, in: note, keys: keys, missingKey: missingKey)
    } catch  where failsItsName {
      throw HashedFile.incomplete
    }
    if failsItsName || fileLength != wholeLength {
      damage = HashedFile.incomplete.prefixed("Cannot read \(file.path.printable).")
    }
  }

  private init(
    _ file: HashedFile, start: [UInt8], in note: [UInt8], keys: VaultKeys, missingKey: ([UInt8]) -> EnclaveError
  ) throws {
    self.note = note
    var fields: Fields
    (fields, heading) = try FileHeading.revision.decode(start)
    (self.file, record) = (file, try fields.take(Tag.record, length: 32))
    let (named, salt) = (try fields.take(Tag.note, length: 32), try fields.take(Tag.salt, length: 32))
    let identifier = try fields.take(Tag.revision, length: Self.identifierLength)
    let parents = try fields.take(Tag.parents, each: Self.identifierLength)
    let isDeletion = try fields.take(Tag.isDeletion, length: 1) != [0]
    bodyStart = heading.count + Int(try fields.takeNumber(Tag.labelLength)) + OneTimeKey.tagLength
    length = Int(try fields.takeNumber(Tag.bodyLength))
    let isMark = FileHeading.revision.version(of: heading) == Self.markVersion
    let pruned = isMark ? try fields.take(Tag.pruned, each: Self.identifierLength) : []
    try fields.finish()
    guard isMark != pruned.isEmpty else { throw Fields.malformed }
    guard bodyStart <= start.count, length <= Vault.maximumNoteLength else { throw HashedFile.incomplete }
    guard let key = keys[record] else { throw missingKey(record) }

    let (labelKey, bodyKey) = try Self.keys(from: key, salt: salt)
    self.bodyKey = bodyKey
    guard named == note,
      let label = try labelKey.open(start[heading.count..<bodyStart], authenticating: heading)?.withUnsafeBytes(
        Array.init),
      label.count > 8, let name = String(validating: label[8...], as: UTF8.self),
      try Self.note(name, under: key) == note
    else { throw Self.forged }
    let date: Int64 = Fields.signed(label[..<8])
    content = Content(
      name: name, identifier: identifier, parents: parents, isDeletion: isDeletion, date: date, pruned: pruned)
  }

  /// Whether it holds no more than a line end, as a pipe that failed may leave.
  var isBlank: Bool { length == 0 || (length <= 2 && (try? body())?.withoutLineEnds.isEmpty == true) }

  /// The record and the note that the start of a file claims, which takes no key and proves nothing.
  static func claims(in start: [UInt8]) throws -> (record: [UInt8], note: [UInt8]) {
    var fields = try FileHeading.revision.decode(start).fields
    return (try fields.take(Tag.record, length: 32), try fields.take(Tag.note, length: 32))
  }

  /// A note's identifier under one vault key. Two machines that make a note of one name therefore make one note.
  static func note(_ name: String, under key: SecretBytes) throws -> [UInt8] {
    try KeyDerivation.hmac(.sha256, key: key.derivedKey("enclave-vault note"), message: Array(name.utf8))
      .withUnsafeBytes(Array.init)
  }

  /// Writes a new file, with a fresh salt and so with keys of its own.
  static func add(
    _ content: Content, body: some ContiguousBytes, under record: [UInt8], key: SecretBytes, to folder: VaultFolder
  )
    throws -> RevisionFile
  {
    let (note, salt) = (try note(content.name, under: key), try randomBytes(count: 32))
    let label = Fields.bytes(of: content.date) + content.name.utf8
    var fields = Fields()
    fields.put(Tag.record, record)
    fields.put(Tag.note, note)
    fields.put(Tag.revision, content.identifier)
    fields.put(Tag.parents, content.parents.flatMap { $0 })
    fields.put(Tag.isDeletion, [content.isDeletion ? 1 : 0])
    fields.put(Tag.salt, salt)
    fields.put(Tag.labelLength, number: UInt32(clamping: label.count))
    fields.put(Tag.bodyLength, number: UInt32(clamping: body.withUnsafeBytes(\.count)))
    if !content.pruned.isEmpty { fields.put(Tag.pruned, content.pruned.flatMap { $0 }) }
    let heading = try FileHeading.revision.encode(fields, version: content.pruned.isEmpty ? 1 : markVersion)
    let (labelKey, bodyKey) = try keys(from: key, salt: salt)
    let bytes =
      try heading + labelKey.seal(label, authenticating: heading) + bodyKey.seal(body, authenticating: heading)
    return try RevisionFile(folder.add(revision: bytes, to: note), in: note, keys: [record: key]) { _ in forged }
  }

  /// Reads all of the file, and sets `damage` unless it matches its name. It decrypts nothing.
  mutating func checkWhole() {
    guard damage == nil, wholeLength > Self.longestStart else { return }
    do { _ = try whole() } catch {
      if let error = error as? EnclaveError, error.cause != .fileRemoved { damage = error }
    }
  }

  func body() throws -> SecretBytes {
    let sealed = try whole().dropFirst(bodyStart)
    return try file.reading {
      guard let body = try bodyKey.open(sealed, authenticating: heading) else { throw Self.forged }
      return body
    }
  }

  var revision: Vault.Revision {
    var seen: Set<[UInt8]> = []
    let parents = content.parents.filter { seen.insert($0).inserted }
    return Vault.Revision(
      id: content.identifier.hex, date: Date(milliseconds: content.date), parents: parents.map(\.hex),
      isDeletion: content.isDeletion, length: length)
  }

  private var wholeLength: Int { bodyStart + length + OneTimeKey.tagLength }

  private func whole() throws -> Data {
    if let damage { throw damage }
    do {
      return try file.reading { try file.read(limit: wholeLength) }
    } catch let error as EnclaveError where error.code == .notFound {
      // That is no absence of the note: a migration has put a copy elsewhere, or something newer has replaced it.
      throw EnclaveError(
        .inputOutput, "The file \(file.path.printable) was removed while it was being read.", cause: .fileRemoved,
        hint: "Try again.")
    }
  }

  private static func keys(from key: SecretBytes, salt: [UInt8]) throws -> (label: OneTimeKey, body: OneTimeKey) {
    try (
      OneTimeKey(from: key, salt: salt, purpose: "enclave-vault name"),
      OneTimeKey(from: key, salt: salt, purpose: "enclave-vault body")
    )
  }

  private static let forged: EnclaveError = EnclaveError(
    .verificationFailed, "It has been changed, or moved there from another note.",
    hint: "Remove it, and copy the note's files from another machine.")
}
