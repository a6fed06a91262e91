import EnclaveSystem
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
