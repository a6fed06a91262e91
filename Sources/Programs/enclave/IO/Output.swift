import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc
import TPMEnclave

/// Where a command's result goes: standard output, or the file of `-o`, which appears only on `finish`.
struct Output {
  static var standard: Output { Output(file: nil, wantsJSON: false) }

  /// A multiple of 3, so that only the last piece of base64 is padded.
  private static let pieceLength: Int = 3 << 16

  private let file: AtomicFile?
  private let wantsJSON: Bool
  private var rewrite: Rewrite?

  var isTerminal: Bool { file?.isTerminal ?? FileDescriptor.standardOutput.isTerminal }

  /// Whether the result goes to a disk, and so cannot turn up on a terminal.
  var isFile: Bool {
    file.map { !$0.isStream } ?? ((try? FileDescriptor.standardOutput.status().isRegularFile) == true)
  }

  /// Whether nothing that is written shows before `finish`.
  var isAtomic: Bool { file?.isStream == false }

  /// Whether a short write would return at once.
  var isReady: Bool { file?.isReadyToWrite ?? FileDescriptor.standardOutput.isReadyToWrite }

  /// The value of `--encoding`, or the default for this destination.
  func encoding(_ arguments: Arguments) throws -> TextEncoding {
    let encoding = try arguments.choice(.encoding, TextEncoding.init) ?? (isTerminal ? .base64 : .binary)
    if encoding == .binary { try refuseTerminal("The result is binary") }
    return encoding
  }

  func write(_ bytes: some ContiguousBytes) throws {
    try rewrite?.add(bytes)
    if let file { try file.write(bytes) } else { try FileDescriptor.standardOutput.write(bytes) }
  }

  func finish(text: String = "") throws {
    try write(Array(text.utf8))
    try rewrite?.requireLike()
    try file?.commit()
  }

  func finish(line: String) throws { try finish(text: line.hasSuffix("\n") ? line : line + "\n") }

  /// For whatever lists or reports. With no `text`, success is quiet unless JSON was asked for.
  func finish(report: @autoclosure () throws -> JSON, text: @autoclosure () -> String = "") throws {
    try finish(text: wantsJSON ? report().text + "\n" : text())
  }

  func finish(_ bytes: some ContiguousBytes, as encoding: TextEncoding) throws {
    guard encoding != .binary else {
      try refuseTerminal("The result is binary")
      try write(bytes)
      return try finish()
    }
    try bytes.withUnsafeBytes { all in
      for start in stride(from: 0, to: all.count, by: Self.pieceLength) {
        try write(
          encoding.encode(
            secret: SecretBytes(UnsafeRawBufferPointer(rebasing: all.dropFirst(start).prefix(Self.pieceLength)))))
      }
    }
    try finish(text: "\n")
  }

  /// Someone else chose these bytes, so a terminal gets them only if they cannot steer it.
  func refuseUnfit(plaintext: some DataProtocol) throws {
    if isTerminal && !plaintext.isPlainText { try refuseTerminal("The plaintext is not plain text") }
  }

  func finish(plaintext: some DataProtocol & ContiguousBytes) throws {
    try refuseUnfit(plaintext: plaintext)
    try write(plaintext)
    try finish(text: isTerminal && !plaintext.isEmpty && plaintext.last != UInt8(ascii: "\n") ? "\n" : "")
  }

  func finish(secret: SecretBytes) throws {
    try secret.withUnsafeBytes { try finish(plaintext: $0) }
  }

  func refuseTerminal(_ reason: String) throws {
    guard isTerminal else { return }
    throw EnclaveError(
      .invalidArgument, "\(reason), so it is not written to a terminal.", hint: "Use -o FILE, or a pipe.")
  }
}

extension Output {
  /// Make this before any other work, so that an `-o` that cannot be written costs nothing.
  init(_ arguments: Arguments, to other: String? = nil, isSecret: Bool = false) throws {
    let wantsJSON = arguments.has(.json) && other == nil
    guard let path = other ?? arguments[.output], path != "-" else {
      self.init(file: nil, wantsJSON: wantsJSON)
      return
    }
    let rewrite = isSecret && arguments.has(.force) ? try Rewrite(of: path) : nil
    try arguments.requireWritable(path, as: rewrite?.kind)
    let file = try Self.suggestingForce {
      try AtomicFile(path: path, mode: isSecret ? 0o600 : 0o666, replacing: arguments.has(.force))
    }
    self.init(file: file, wantsJSON: wantsJSON, rewrite: rewrite)
  }

  static func suggestingForce<Value>(_ write: () throws -> Value) throws -> Value {
    do {
      return try write()
    } catch let error as EnclaveError where error.code == .alreadyExists && error.cause == nil {
      throw error.leading(hint: "Add --force to replace it, or choose another name.")
    }
  }
}

/// Lets a script write the same identity to its file again, or rotate a token that looks like a lockout password. Any
/// other result is refused.
private final class Rewrite {
  let kind: IrreplaceableFile
  private let path: String
  private var written: SecretBytes = .empty

  /// Nil unless the file is of one of those two kinds.
  init?(of path: String) throws {
    guard let kind = try IrreplaceableFile(at: path), [.pluginIdentity, .lockoutPassword].contains(kind),
      let length = Files.status(of: path)?.st_size, length <= Files.maximumSecretLength
    else { return nil }
    self.kind = kind
    self.path = path
  }

  func add(_ bytes: some ContiguousBytes) throws {
    try bytes.withUnsafeBytes { piece in
      guard written.count + piece.count <= Files.maximumSecretLength else { throw refusal }
      written = written + SecretBytes(piece)
    }
  }

  func requireLike() throws {
    let isLike =
      kind == .lockoutPassword
      ? written.isOurLockoutPassword : try written == Files.readStoredSecret(path, limit: Files.maximumSecretLength)
    guard isLike else { throw refusal }
  }

  private var refusal: EnclaveError { IrreplaceableFile.refusal(of: path, holding: kind.rawValue) }
}

extension DataProtocol {
  /// UTF-8 with no control character but tabs and line ends.
  fileprivate var isPlainText: Bool {
    var bytes = makeIterator()
    var decoder = UTF8()
    var isAfterReturn = false
    while true {
      switch decoder.decode(&bytes) {
      case .emptyInput: return !isAfterReturn
      case .error: return false
      case .scalarValue(let scalar):
        let isControl = scalar.value < 0x20 || (0x7f...0x9f).contains(scalar.value)
        if isAfterReturn ? scalar != "\n" : isControl && !"\t\n\r".unicodeScalars.contains(scalar) { return false }
        isAfterReturn = scalar == "\r"
      }
    }
  }
}

extension Arguments {
  /// Nil if the user has none. A command that needs no TPM must not depend on a valid ENCLAVE_TPM.
  var home: Home? { try? Home(self[.home]) }

  /// Refuses, before any other work, a path that the library would refuse, or that this command reads a secret from.
  func requireWritable(_ output: String, as kind: IrreplaceableFile? = nil) throws {
    try IrreplaceableFile.requireNone(at: output, but: kind)
    let secretFiles = path.flags.filter {
      $0.name.hasSuffix("-file") || ["--private-key", "--registry-key"].contains($0.name)
    }.flatMap(all)
    if Files.status(of: output)?.isRegularFile == true, secretFiles.contains(where: { Files.isSamePlace($0, output) }) {
      throw IrreplaceableFile.refusal(of: output, holding: "a secret that this command reads")
    }
    try home?.requireApartFromKeys(output)
  }
}
