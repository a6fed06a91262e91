import EnclaveCommandLine
import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc

/// A file that the user named, or standard input.
final class Input {
  /// What only one reader can have.
  private enum Source: Equatable {
    case standardInput
    case pipe(device: dev_t, inode: ino_t)
  }

  static let chunkLength: Int = 64 << 10
  private static let smallFileLimit: Int = 1 << 20
  private static let namesOfStandardInput: [String] = ["-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"]

  /// Private, because a copy could outlive this object, which closes it.
  private let descriptor: FileDescriptor

  init(_ path: String?) throws {
    guard let path, path != "-" else {
      descriptor = .standardInput
      return
    }
    descriptor = try .open(path)
  }

  deinit {
    if descriptor.rawValue != STDIN_FILENO { descriptor.close() }
  }

  /// For the library, to which `-` is a name like any other.
  static func path(for argument: String?) -> String {
    guard let argument, argument != "-" else { return "/dev/stdin" }
    return argument
  }

  /// The second reader would find nothing left, and an empty message would be signed in place of the real one.
  static func refuseSharedStandardInput(in arguments: Arguments) throws {
    let own = arguments.path.command.parameters
    let readers = (own.filter { $0.kind == .operand } + arguments.path.flags).compactMap {
      parameter -> (name: String, source: Source)? in
      guard case .file = parameter.completion, parameter.name != Parameter.output.name else { return nil }
      let implied =
        parameter.kind == .operand && !arguments.has(.digest) && arguments.path.command.forms.isEmpty ? "-" : nil
      return (arguments[parameter] ?? implied).flatMap(source).map { (parameter.name, $0) }
    }
    for reader in readers {
      let names = readers.filter { $0.source == reader.source }.map(\.name)
      guard names.count > 1 else { continue }
      let shared = reader.source == source(of: "-") ? "standard input" : "one pipe"
      throw EnclaveError(
        .invalidArgument, "\(names.listed(joiner: "and")) would share \(shared).",
        hint: "Name a file for all but one of them.")
    }
  }

  /// Nil for what each reader can open afresh.
  private static func source(of path: String) -> Source? {
    let isStandardInput = namesOfStandardInput.contains(path)
    var status = stat()
    if (isStandardInput ? fstat(STDIN_FILENO, &status) : stat(path, &status)) == 0, status.isPipeOrSocket {
      return .pipe(device: status.st_dev, inode: status.st_ino)
    }
    return isStandardInput ? .standardInput : nil
  }

  var name: String { descriptor.name }
  var isTerminal: Bool { descriptor.isTerminal }
  var isReady: Bool { descriptor.isReadyToRead }

  /// The length of a regular file.
  var length: Int? { descriptor.length }

  func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int { try descriptor.read(into: buffer) }

  /// Reads it all. `tooLarge` words the limit as the user knows it, which for encoded input is not `limit`.
  func readToEnd(limit: Int, tooLarge: EnclaveError) throws -> Data {
    try reporting(tooLarge) { try descriptor.readToEnd(limit: limit) }
  }

  func readSecret(limit: Int, tooLarge: EnclaveError) throws -> SecretBytes {
    try reporting(tooLarge) { try descriptor.readSecretToEnd(limit: limit) }
  }

  private func reporting<Contents>(_ tooLarge: EnclaveError, _ read: () throws -> Contents) throws -> Contents {
    do {
      return try read()
    } catch let error as EnclaveError where error.code == .inputTooLarge {
      throw tooLarge
    }
  }

  /// Reads a key or a signature, and names the file if `convert` refuses it.
  func parse<Value>(_ convert: (Data) throws -> Value) throws -> Value {
    let contents = try descriptor.readToEnd(
      limit: Self.smallFileLimit, hint: "No key or signature is that large. Check that it is the right file.")
    do {
      return try convert(contents)
    } catch let error as EnclaveError {
      throw error.located(descriptor.name)
    }
  }

  /// Hashes the rest of the input in constant memory.
  func digest(_ hash: HashAlgorithm) throws -> [UInt8] {
    let hasher = try MessageHasher(hash)
    let progress = Progress("Hashing", reading: self)
    defer { progress.clear() }
    var chunk = [UInt8](repeating: 0, count: Self.chunkLength)
    return try chunk.withUnsafeMutableBytes { buffer in
      while case let count = try descriptor.read(into: buffer), count > 0 {
        try hasher.update(UnsafeRawBufferPointer(rebasing: buffer.prefix(count)))
        progress.advance(by: count)
      }
      return try hasher.finish()
    }
  }
}
