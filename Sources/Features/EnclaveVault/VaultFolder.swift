import EnclaveCoding
import EnclaveSystem
import FoundationEssentials
import Glibc

/// The files of a vault: `records/HASH.record` and `notes/NOTE/HASH.revision`.
///
/// Each is named by its SHA-256, so a half-copied one shows itself. A sync tool names a conflict copy, of a file or of a
/// folder, by adding to the name's stem. Such a copy may be all there is of an edit, so those of revisions are read too.
struct VaultFolder {
  /// A folder with revisions of one note under one key.
  struct NoteFolder {
    /// The path inside the vault.
    let name: String
    let note: [UInt8]
    let isConflictCopy: Bool
  }

  private static let digestDigits: Int = 64
  let path: String

  init(_ path: String) { self.path = path }

  func recordFiles() throws -> [HashedFile] {
    try files(in: "records", suffix: ".record").filter { !$0.isConflictCopy }
  }

  /// The identifiers that the names in `records` give, whatever the files hold.
  func namedRecords() throws -> [[UInt8]] { try names(in: "records").compactMap(Self.digest) }

  func revisionFiles(in folder: NoteFolder) throws -> [HashedFile] {
    try files(in: folder.name, suffix: ".revision").map {
      var file = $0
      file.isConflictCopy = file.isConflictCopy || folder.isConflictCopy
      return file
    }
  }

  /// The folders of these notes, or of all.
  func noteFolders(of notes: [[UInt8]]? = nil) throws -> [NoteFolder] {
    let wanted = notes.map { Set($0.map(\.hex)) }
    let copies = try names(in: "").filter { Self.isConflictCopy($0, of: "notes") && isFolder($0) }
    return try (["notes"] + copies).flatMap { top in
      try names(in: top).compactMap { name -> NoteFolder? in
        guard wanted?.contains(Self.stem(of: name)) != false, let note = Self.digest(name) else { return nil }
        let isCopy = top != "notes" || name.utf8.count > Self.digestDigits
        guard !isCopy || isFolder("\(top)/\(name)") else { return nil }
        return NoteFolder(name: "\(top)/\(name)", note: note, isConflictCopy: isCopy)
      }
    }
  }

  /// Whether a sync tool would give `name` to a conflict copy of `original`. A folder such as `notes.bak` is a person's.
  static func isConflictCopy(_ name: String, of original: String) -> Bool {
    guard name.hasPrefix(original) else { return false }
    let added = name.dropFirst(original.count).lowercased()
    let number = added.filter { !" ()".contains($0) }
    let isNumbered = added.hasPrefix(" ") && number.count <= 2 && Int(number) != nil
    return isNumbered || added.contains("conflict")
  }

  @discardableResult
  func add(record content: [UInt8]) throws -> HashedFile { try add(content, to: "records", suffix: ".record") }

  @discardableResult
  func add(revision content: [UInt8], to note: [UInt8]) throws -> HashedFile {
    try add(content, to: "notes/\(note.hex)", suffix: ".revision")
  }

  /// Removes a revision's file, and its folder if that is then empty.
  func remove(_ revision: RevisionFile) throws {
    if revision.file.isConflictCopy {
      // The copy was read because the original is absent or damaged.
      try Files.removeIfPresent("\(path)/notes/\(revision.note.hex)/\(revision.file.digest.hex).revision")
    }
    try revision.file.remove()
    rmdir(Files.parent(of: revision.file.path))
  }

  private func add(_ content: [UInt8], to folder: String, suffix: String) throws -> HashedFile {
    let digest = try HashAlgorithm.sha256.hash(content)
    let file = HashedFile(vault: path, name: "\(folder)/\(digest.hex)\(suffix)", digest: digest)
    try Files.createDirectory("\(path)/\(folder)")
    try Files.write(content, to: file.path, mode: 0o600, replacing: false)
    return file
  }

  private func files(in folder: String, suffix: String) throws -> [HashedFile] {
    let named = try names(in: folder).filter {
      $0.hasSuffix(suffix) || Self.isConflictCopy($0, of: Self.stem(of: $0) + suffix)
    }
    return named.compactMap { name in
      Self.digest(name).map {
        let isCopy = name.utf8.count > Self.digestDigits + suffix.utf8.count
        return HashedFile(vault: path, name: "\(folder)/\(name)", digest: $0, isConflictCopy: isCopy)
      }
    }
  }

  func names(in folder: String) throws -> [String] {
    do {
      return try Files.list(folder.isEmpty ? path : "\(path)/\(folder)")
    } catch let error as EnclaveError where error.code == .notFound {
      return []
    }
  }

  /// Not a link to one, which could lead to someone's backup.
  private func isFolder(_ name: String) -> Bool {
    var status = stat()
    return lstat("\(path)/\(name)", &status) == 0 && status.isDirectory
  }

  private static func stem(of name: String) -> String {
    String(decoding: name.utf8.prefix(digestDigits), as: UTF8.self)
  }

  /// The digest that a name starts with.
  private static func digest(_ name: String) -> [UInt8]? {
    let stem = stem(of: name)
    return [UInt8](hex: stem).flatMap { $0.count == 32 && $0.hex == stem ? $0 : nil }
  }
}

/// A file of a vault, and the SHA-256 that its name promises.
struct HashedFile {
  let vault: String
  /// The path inside the vault.
  let name: String
  let digest: [UInt8]
  var isConflictCopy: Bool = false

  var path: String { "\(vault)/\(name)" }

  func read(limit: Int) throws -> Data {
    let content = try Files.readStored(path, limit: limit)
    guard try HashAlgorithm.sha256.hash(content) == digest else { throw Self.incomplete }
    return content
  }

  /// Up to `count` bytes from the start, unchecked, and the length of the whole.
  static func peek(_ count: Int, at path: String) throws -> (start: [UInt8], length: Int) {
    let file = try FileDescriptor.open(path, flags: O_RDONLY | O_NONBLOCK)
    defer { file.close() }
    let status = try file.status()
    guard status.isRegularFile else { throw EnclaveError(.malformedInput, "It is not a file.") }
    var start = [UInt8](repeating: 0, count: min(count, status.st_size))
    let read = try start.withUnsafeMutableBytes(file.read)
    return (Array(start.prefix(read)), status.st_size)
  }

  /// Another machine's `migrate` may have removed it first.
  func remove() throws { try Files.removeIfPresent(path) }

  /// Runs `read`, and names this file in what it throws.
  func reading<Value>(_ read: () throws -> Value) throws -> Value { try namingFaults(in: path.printable, read) }

  static let incomplete: EnclaveError = EnclaveError(
    .malformedInput, "It is damaged, or only partly copied.",
    hint: "Let the sync finish, or copy the file from another machine. If none has it, move it out of the vault.")
}

/// What every file of a vault starts with: a label that ends in a zero byte, a version, and fields after their length.
struct FileHeading {
  static let record: FileHeading = FileHeading(label: FormatMark.vaultRecord)
  static let revision: FileHeading = FileHeading(label: FormatMark.vaultRevision, newestVersion: 2)
  static let remembered: FileHeading = FileHeading(label: FormatMark.rememberedVault)

  let label: String
  var newestVersion: UInt8 = 1

  /// The version of a heading that `decode` gave.
  func version(of heading: [UInt8]) -> UInt8? { heading.dropFirst(label.utf8.count + 1).first }

  func starts(_ file: [UInt8]) -> Bool { file.starts(with: Array(label.utf8) + [0]) }

  func encode(_ fields: Fields, version: UInt8 = 1) throws -> [UInt8] {
    let body = try fields.encoded()
    return Array(label.utf8) + [0, version] + Fields.bytes(of: UInt32(clamping: body.count)) + body
  }

  /// Returns the fields, and the bytes that the heading takes up.
  func decode(_ file: some Collection<UInt8>) throws -> (fields: Fields, bytes: [UInt8]) {
    let start = Array(label.utf8) + [0]
    guard file.starts(with: start), let version = file.dropFirst(start.count).first, version > 0 else {
      throw HashedFile.incomplete
    }
    try requireKnown(version: version, upTo: newestVersion)
    let bodyStart = start.count + 5
    let length = bodyStart + Int(Fields.number(ArraySlice(file.dropFirst(start.count + 1).prefix(4))))
    guard length <= file.count else { throw HashedFile.incomplete }
    let bytes = Array(file.prefix(length))
    return (try Fields(decoding: bytes[bodyStart...]), bytes)
  }
}

extension Fields {
  /// A field that holds several identifiers of one length.
  mutating func take(_ tag: UInt8, each length: Int) throws -> [[UInt8]] {
    let bytes = try take(tag)
    guard bytes.count.isMultiple(of: length) else { throw Self.malformed }
    return stride(from: 0, to: bytes.count, by: length).map { Array(bytes[$0..<$0 + length]) }
  }
}
