import EnclaveCoding
import EnclaveSystem
import EnclaveTPMStructures

/// The key that vouches for the others under one parent. Nothing is lost with it but enrollments under way.
struct AttestationKeyFile {
  private enum Tag {
    static let publicArea: UInt8 = 1
    static let privateArea: UInt8 = 2
  }

  private static let label: String = "ENCLAVE ATTESTATION KEY"
  private static let format: RecordFormat = RecordFormat(version: 1)

  private let path: String

  init(for key: EnclaveKey) {
    path = key.enclave.paths.attestationKey(under: key.file.parent.area.name)
  }

  /// Nil if there definitely is none.
  func read() throws -> KeyBlob? {
    guard try Files.exists(path) else { return nil }
    return try RecordFormat.reading("The attestation key \(path.printable)", remedy: "Delete it, and enrol again.") {
      let blocks = try PEMBlock.all(in: Files.readStored(path, limit: KeyFile.maximumLength))
      guard let block = blocks.last, block.label == Self.label else {
        throw EnclaveError(.malformedInput, "It has no \(Self.label) block.")
      }
      var fields = try Self.format.decode(block.bytes)
      let blob = try KeyBlob(
        publicArea: PublicArea(bytes: fields.take(Tag.publicArea)), privateArea: fields.take(Tag.privateArea))
      try fields.finish()
      return blob
    }
  }

  /// The stored key. Of several processes that each `make` one, all go on with the same.
  func readOrStore(_ make: () throws -> KeyBlob) throws -> KeyBlob {
    if let stored = try read() { return stored }
    let blob = try make()
    var fields = Fields()
    fields.put(Tag.publicArea, blob.publicArea.bytes)
    fields.put(Tag.privateArea, blob.privateArea)
    let text = PEMBlock(label: Self.label, bytes: try Self.format.encode(fields)).text
    try Files.createDirectory(Files.parent(of: path))
    do { try Files.write(Array(text.utf8), to: path, mode: 0o600, replacing: false) } catch let error as EnclaveError
      where error.code == .alreadyExists
    {
      guard let winner = try read() else { throw error }
      return winner
    }
    return blob
  }
}
