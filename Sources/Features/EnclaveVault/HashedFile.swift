import EnclaveCoding
import EnclaveSystem
import FoundationEssentials
import Glibc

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
