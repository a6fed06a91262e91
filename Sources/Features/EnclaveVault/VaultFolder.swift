import EnclaveCoding
import EnclaveSystem
import FoundationEssentials
import Glibc

/// The files of a vault: `records/HASH.record` and `notes/NOTE/HASH.revision`.
///
/// Each is named by its SHA-256, so a half-copied one shows itself. Any other name is a sync tool's, and is passed over.
struct VaultFolder {
  let path: String

  init(_ path: String) { self.path = path }

  func recordFiles() throws -> [HashedFile] { try files(in: "records", suffix: ".record") }

  func revisionFiles(of note: [UInt8]) throws -> [HashedFile] {
    try files(in: "notes/\(note.hex)", suffix: ".revision")
  }

  func notes() throws -> [[UInt8]] { try names(in: "notes").compactMap(Self.digest) }

  @discardableResult
  func add(record content: [UInt8]) throws -> HashedFile { try add(content, to: "records", suffix: ".record") }

  @discardableResult
  func add(revision content: [UInt8], to note: [UInt8]) throws -> HashedFile {
    try add(content, to: "notes/\(note.hex)", suffix: ".revision")
  }

  /// Leaves a folder that still holds anything.
  func removeIfEmpty(note: [UInt8]) { rmdir("\(path)/notes/\(note.hex)") }

  private func add(_ content: [UInt8], to folder: String, suffix: String) throws -> HashedFile {
    let digest = try HashAlgorithm.sha256.hash(content)
    let file = HashedFile(vault: path, name: "\(folder)/\(digest.hex)\(suffix)", digest: digest)
    try Files.createDirectory("\(path)/\(folder)")
    try Files.write(content, to: file.path, mode: 0o600, replacing: false)
    return file
  }

  private func files(in folder: String, suffix: String) throws -> [HashedFile] {
    try names(in: folder).filter { $0.hasSuffix(suffix) }.compactMap { name in
      Self.digest(String(name.dropLast(suffix.count))).map {
        HashedFile(vault: path, name: "\(folder)/\(name)", digest: $0)
      }
    }
  }

  private func names(in folder: String) throws -> [String] {
    do {
      return try Files.list("\(path)/\(folder)")
    } catch let error as EnclaveError where error.code == .notFound {
      return []
    }
  }

  private static func digest(_ name: String) -> [UInt8]? {
    [UInt8](hex: name).flatMap { $0.count == 32 && $0.hex == name ? $0 : nil }
  }
}

/// A file of a vault, and the SHA-256 that its name promises.
struct HashedFile {
  let vault: String
  /// The path inside the vault.
  let name: String
  let digest: [UInt8]

  var path: String { "\(vault)/\(name)" }

  func read(limit: Int) throws -> Data {
    let content = try Files.readStored(path, limit: limit)
    guard try HashAlgorithm.sha256.hash(content) == digest else { throw Self.incomplete }
    return content
  }

  /// Up to `count` bytes from the start, unchecked, and the length of the whole.
  func peek(_ count: Int) throws -> (start: [UInt8], length: Int) {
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
    hint: "Let the sync finish, or copy the file from another machine.")
}

/// What every file of a vault starts with: a label that ends in a zero byte, a version, and fields after their length.
struct FileHeading {
  static let record: FileHeading = FileHeading(label: FormatMark.vaultRecord)
  static let revision: FileHeading = FileHeading(label: FormatMark.vaultRevision)
  static let remembered: FileHeading = FileHeading(label: FormatMark.rememberedVault)
  private static let version: UInt8 = 1

  let label: String

  func encode(_ fields: Fields) throws -> [UInt8] {
    let body = try fields.encoded()
    return Array(label.utf8) + [0, Self.version] + Fields.bytes(of: UInt32(clamping: body.count)) + body
  }

  /// Returns the fields, and the bytes that the heading takes up.
  func decode(_ file: some Collection<UInt8>) throws -> (fields: Fields, bytes: [UInt8]) {
    let start = Array(label.utf8) + [0]
    guard file.starts(with: start), let version = file.dropFirst(start.count).first, version > 0 else {
      throw HashedFile.incomplete
    }
    try requireKnown(version: version, upTo: Self.version)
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
