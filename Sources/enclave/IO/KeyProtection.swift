import EnclaveAge
import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc
import TPMEnclave

/// Keeps `-o` away from keys and wallets, which cannot be made again.
enum KeyProtection {
  private static let examinedLength: Int = 1 << 20
  private static let walletStanza: String = "enclave-ecies-v"

  static func refuseOutput(to path: String, home: String?, mayReplaceWallet: Bool = false) throws {
    if let treasure = treasure(at: path, countingWallets: !mayReplaceWallet) {
      throw EnclaveError(
        .alreadyExists, "The file \(path.printable) holds \(treasure), which even --force does not replace.",
        hint: "Choose another name.")
    }
    try refusePlaceAmongKeys(path, home: home)
  }

  static func refusePlaceAmongKeys(_ path: String, home: String?) throws {
    // Only the home matters here, and a command that needs no TPM must not depend on a valid ENCLAVE_TPM.
    guard let home = try? Enclave.open(tpm: "simulator", home: home).home else { return }
    for folder in ["\(home)/keys", "\(home)/simulator", "\(home)/passcode.pem"]
    where Files.isInside(path, folder: folder) {
      throw EnclaveError(
        .invalidArgument,
        "The path \(path.printable) leads into \(folder.printable), where writing could destroy a key.",
        hint: "Choose a place outside the home.")
    }
  }

  /// What the file holds, in words, if that must not be lost.
  private static func treasure(at path: String, countingWallets: Bool) -> String? {
    guard let status = Files.status(of: path), status.isRegularFile, let file = try? FileDescriptor.open(path) else {
      return nil
    }
    defer { file.close() }
    let start = SecretBytes(count: min(status.st_size, examinedLength)) { _ = try? file.read(into: $0) }
    if countingWallets && holdsWallet(start) { return "a wallet" }
    if (try? X25519Identity.all(in: Files.readSecret(path))) != nil { return "a recovery key" }
    return holdsKey(start) ? "a TPM key" : nil
  }

  private static func holdsWallet(_ start: SecretBytes) -> Bool {
    // The file may be a plaintext, which the age reader would not wipe.
    guard start.withUnsafeBytes({ $0.prefix(4096).firstRange(of: "BEGIN AGE ENCRYPTED FILE".utf8) != nil }) else {
      // Not parsed, since a damaged header may yet be repaired.
      return start.withUnsafeBytes { $0.prefix(128).firstRange(of: "\n-> \(walletStanza)".utf8) != nil }
    }
    var rest = start
    let reader = try? AgeReader { rest.moveStart(into: $0) }
    return reader?.stanzas.contains { $0.type.hasPrefix(walletStanza) } ?? false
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
