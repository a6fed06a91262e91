import EnclaveAge
import EnclaveCoding
import EnclaveCommandLine
import EnclaveCrypto
import EnclavePKI
import EnclaveSystem
import Glibc
import TPMEnclave

/// Keeps `-o` away from keys and wallets, which cannot be made again.
enum KeyProtection {
  private static let examinedLength: Int = 1 << 20
  private static let walletStanza: String = "enclave-ecies-v"

  /// What a command is there to write, and so may replace.
  enum Product: String {
    case wallet = "a wallet"
    case backup = "a backup"
  }

  static func refuseOutput(to path: String, _ arguments: Arguments, mayReplace product: Product? = nil) throws {
    let secretFiles = arguments.path.flags.filter { $0.name.hasSuffix("-file") }.flatMap(arguments.all)
    let isSecretFile =
      Files.status(of: path)?.isRegularFile == true && secretFiles.contains { Files.isSamePlace($0, path) }
    let treasure = treasure(at: path) ?? (isSecretFile ? "a secret that this command reads" : nil)
    if let treasure, treasure != product?.rawValue {
      throw EnclaveError(
        .alreadyExists, "The file \(path.printable) holds \(treasure), which even --force does not replace.",
        hint: "Choose another name.")
    }
    try refusePlaceAmongKeys(path, home: arguments[.home])
  }

  static func refusePlaceAmongKeys(_ path: String, home: String?) throws {
    // Only the home matters here, and a command that needs no TPM must not depend on a valid ENCLAVE_TPM.
    guard let home = try? Enclave.open(tpm: "simulator", home: home).home else { return }
    for folder in [
      "\(home)/keys", "\(home)/simulator", "\(home)/passcode.pem", "\(home)/keychain.sqlite", "\(home)/vaults",
    ]
    where Files.isInside(path, folder: folder) {
      throw EnclaveError(
        .invalidArgument,
        "The path \(path.printable) leads into \(folder.printable), where writing could destroy a key.",
        hint: "Choose a place outside the home.")
    }
  }

  /// What the file holds, in words, if that must not be lost.
  private static func treasure(at path: String) -> String? {
    guard let status = Files.status(of: path), status.isRegularFile, let file = try? FileDescriptor.open(path) else {
      return nil
    }
    defer { file.close() }
    let start = SecretBytes(count: min(status.st_size, examinedLength)) { _ = try? file.read(into: $0) }
    if let product = product(startingWith: start) { return product.rawValue }
    if start.withUnsafeBytes({ $0.starts(with: "enclave-vault-re".utf8) }) { return "part of a vault" }
    if start.withUnsafeBytes({ $0.starts(with: "SQLite format 3".utf8) && $0.dropFirst(68).starts(with: "EnRg".utf8) })
    {
      return "a verifier's registry"
    }
    // One with a typo may yet be repaired.
    let namesIdentity = start.withUnsafeBytes { $0.prefix(4096).firstRange(of: "AGE-SECRET-KEY-1".utf8) != nil }
    if namesIdentity || (try? X25519Identity.all(in: Files.readSecret(path))) != nil { return "a recovery key" }
    return holdsKey(start) ? "a TPM key" : nil
  }

  private static func product(startingWith start: SecretBytes) -> Product? {
    func mentions(_ text: String, within length: Int) -> Bool {
      start.withUnsafeBytes { $0.prefix(length).firstRange(of: text.utf8) != nil }
    }
    // The file may be a plaintext, which the age reader would not wipe. And a damaged header may yet be repaired.
    guard mentions("BEGIN AGE ENCRYPTED FILE", within: 4096) else {
      if mentions("\n-> \(walletStanza)", within: 128) { return .wallet }
      return mentions("\n-> \(ScryptPassphrase.stanzaType) ", within: 128) ? .backup : nil
    }
    var rest = start
    let types = (try? AgeReader { rest.moveStart(into: $0) })?.stanzas.map(\.type) ?? []
    if types.contains(where: { $0.hasPrefix(walletStanza) }) { return .wallet }
    return types == [ScryptPassphrase.stanzaType] ? .backup : nil
  }

  private static func holdsKey(_ start: SecretBytes) -> Bool {
    start.withUnsafeBytes { bytes in
      // The file may be a plaintext, of which the PEM reader would leave copies.
      guard mentionsKey(bytes) else { return false }
      // A damaged key may yet be repaired.
      return (try? PEMBlock.all(in: bytes))?.contains { $0.label == TSS2Key.pemLabel } ?? true
    }
  }

  /// In UTF-8, or in UTF-16 of either byte order.
  private static func mentionsKey(_ bytes: UnsafeRawBufferPointer) -> Bool {
    let narrow = Array("BEGIN \(TSS2Key.pemLabel)".utf8)
    let wide: [UInt8] = Array(narrow.map { [$0] }.joined(separator: [0]))
    var rest = bytes[...]
    while let offset = rest.firstIndex(of: UInt8(ascii: "B")) {
      if bytes[offset...].starts(with: narrow) || bytes[offset...].starts(with: wide) { return true }
      rest = bytes[offset...].dropFirst()
    }
    return false
  }
}
