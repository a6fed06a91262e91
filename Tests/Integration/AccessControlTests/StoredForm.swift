import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials
import TPMEnclave
import Testing

/// Reads the library's files, and derives its secrets, as another program would: from docs/reference/formats.md alone.
enum StoredForm {
  /// The fields of a file's last block, once its version and checksum have been checked.
  static func fields(of file: Data) throws -> [UInt8: [UInt8]] {
    let all = try PEMBlock.all(in: file).map(\.bytes)
    let block = try #require(all.last)
    try #require(block.first == 1)
    try #require(try HashAlgorithm.sha256.hash(Array(all.joined().dropLast(32))) == block.suffix(32))
    var (found, offset) = ([UInt8: [UInt8]](), 1)
    while offset < block.count - 32 {
      let end = offset + 3 + Int(block[offset + 1]) << 8 + Int(block[offset + 2])
      found[block[offset]] = Array(block[offset + 3..<end])
      offset = end
    }
    return found
  }

  /// The authValue of a secret that is in NFC already, and has no line end.
  static func authValue(of secret: SecretBytes, salt: [UInt8]) throws -> SecretBytes {
    var bytes = try KeyDerivation.hmac(.sha256, key: SecretBytes(salt), message: secret).withUnsafeBytes { Array($0) }
    if bytes[31] == 0 { bytes[31] = 1 }
    return SecretBytes(bytes)
  }

  /// The token that is held in a runtime folder, if any.
  static func token(_ token: PasscodeIndices.Token, of indices: PasscodeIndices, in folder: String) throws
    -> SecretBytes?
  {
    let kind = token == .unlocked ? "unlocked" : "first-unlock"
    let path = "\(folder)/passcode-\(indices.passcode.name.suffix(16).hex)-\(kind).token"
    guard try Files.exists(path) else { return nil }
    // The version, the boot's ID and two times come first.
    let value = try Files.read(path, limit: 4096).dropFirst(1 + 36 + 8 + 8)
    try #require(value.count == 32)
    return SecretBytes(value)
  }
}

extension EnclaveKey {
  /// What the TPM knows this key's password as.
  func authValue(ofPassword password: SecretBytes) throws -> SecretBytes {
    try StoredForm.authValue(of: password, salt: #require(StoredForm.fields(of: dataRepresentation)[8]))
  }
}
