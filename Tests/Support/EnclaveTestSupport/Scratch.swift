import EnclaveSystem
import FoundationEssentials
import Glibc

/// A temporary folder, removed when the last reference goes away.
package final class Scratch: Sendable {
  private let folder: TemporaryFolder

  package init() throws {
    LeakCheck.letIdleThreadsEndFirst
    folder = try TemporaryFolder()
  }

  package var path: String { folder.path }

  /// The path of `name` in the folder, whether or not it exists.
  package func file(_ name: String) -> String { "\(path)/\(name)" }

  /// Writes a file, and any folders above it, and gives its path.
  @discardableResult
  package func write(_ name: String, _ bytes: some DataProtocol, mode: mode_t = 0o600) throws -> String {
    try Files.createDirectory(Files.parent(of: file(name)))
    let output = try FileDescriptor.open(file(name), flags: O_WRONLY | O_CREAT | O_TRUNC, mode: mode)
    defer { output.close() }
    for region in bytes.regions { try output.write(region) }
    return file(name)
  }

  @discardableResult
  package func write(_ name: String, _ text: String, mode: mode_t = 0o600) throws -> String {
    try write(name, Data(text.utf8), mode: mode)
  }

  package func read(_ name: String) throws -> Data { try Files.read(file(name), limit: 1 << 30) }

  package func text(_ name: String) throws -> String { String(decoding: try read(name), as: UTF8.self) }
}
