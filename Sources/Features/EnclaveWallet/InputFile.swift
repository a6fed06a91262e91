import EnclaveSystem

/// A file that stays open for as long as this object lives.
final class InputFile {
  let descriptor: FileDescriptor

  init(_ path: String) throws { descriptor = try .open(path) }

  deinit { descriptor.close() }

  /// The length of a regular file.
  var length: Int? { descriptor.length }

  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int { try descriptor.read(into: buffer) }
}
