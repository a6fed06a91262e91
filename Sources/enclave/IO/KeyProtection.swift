import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc
import TPMEnclave

/// Keeps `-o` away from keys, which cannot be made again.
enum KeyProtection {
  private static let examinedLength: Int = 1 << 20

  static func refuseOutput(to path: String, home: String?) throws {
    guard !holdsKey(path) else {
      throw EnclaveError(
        .alreadyExists, "The file \(path.printable) holds a TPM key, which even --force does not replace.",
        hint: "Choose another name.")
    }
    // Only the home matters here, and a command that needs no TPM must not depend on a valid ENCLAVE_TPM.
    guard let home = try? Enclave.open(tpm: "simulator", home: home).home else { return }
    for folder in ["\(home)/keys", "\(home)/simulator", "\(home)/passcode.pem"]
    where Files.isInside(path, folder: folder) {
      throw EnclaveError(
        .invalidArgument, "The path \(path.printable) leads into \(folder.printable), where -o could destroy a key.",
        hint: "Choose a place outside the home.")
    }
  }

  private static func holdsKey(_ path: String) -> Bool {
    var status = stat()
    guard stat(path, &status) == 0, status.isRegularFile, let file = try? FileDescriptor.open(path) else {
      return false
    }
    defer { file.close() }
    let start = SecretBytes(count: min(status.st_size, examinedLength)) { _ = try? file.read(into: $0) }
    return start.withUnsafeBytes { bytes in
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
