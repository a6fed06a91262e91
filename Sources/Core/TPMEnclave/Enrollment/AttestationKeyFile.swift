import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials

/// The key that vouches for the others under one parent. Nothing is lost with it but enrollments under way.
///
/// A file that is damaged, or is a later release's, is left alone, and a spare beside it takes its place.
struct AttestationKeyFile {
  private enum Tag {
    static let publicArea: UInt8 = 1
    static let privateArea: UInt8 = 2
  }

  private static let label: String = "ENCLAVE ATTESTATION KEY"
  private static let format: RecordFormat = RecordFormat(version: 1)

  private let path: String

  init(for key: EnclaveKey, isSpare: Bool = false) {
    path = key.enclave.paths.attestationKey(under: key.file.parent.area.name) + (isSpare ? ".spare" : "")
  }

  /// The file for a new enrollment.
  static func usable(for key: EnclaveKey) throws -> AttestationKeyFile {
    try AttestationKeyFile(for: key, isSpare: AttestationKeyFile(for: key).flaw() != nil)
  }

  /// The key of that Name, or nil if neither file can be hiding it.
  static func find(named name: [UInt8], for key: EnclaveKey) throws -> KeyBlob? {
    var firstFlaw: EnclaveError?
    for file in [AttestationKeyFile(for: key), AttestationKeyFile(for: key, isSpare: true)] {
      do {
        if let blob = try file.read(), blob.publicArea.name == name { return blob }
      } catch let error as EnclaveError where isFlaw(error) {
        firstFlaw = firstFlaw ?? error
      }
    }
    if let firstFlaw { throw firstFlaw }
    return nil
  }

  func flaw() throws -> EnclaveError? {
    do {
      _ = try read()
      return nil
    } catch let error as EnclaveError where Self.isFlaw(error) {
      return error
    }
  }

  /// Whether the content is at fault, and not the disk.
  private static func isFlaw(_ error: EnclaveError) -> Bool {
    [.malformedInput, .newerFormat, .inputTooLarge].contains(error.code)
  }

  /// Nil if there definitely is none.
  func read() throws -> KeyBlob? {
    guard try Files.exists(path) else { return nil }
    return try RecordFormat.reading("The attestation key \(path.printable)", remedy: "Delete it, and enrol again.") {
      let blocks = try PEMBlock.all(in: Files.readStored(path, limit: KeyFile.maximumLength))
      guard let block = blocks.last, block.label == Self.label else {
        throw EnclaveError(.malformedInput, "It has no \(Self.label) block.")
      }
      var fields = try Self.format.decode(block.bytes).fields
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

extension EnclaveKey {
  /// What is wrong with the attestation key's file, where enrollment has to go round it.
  package func attestationKeyFlaw() throws -> EnclaveError? { try AttestationKeyFile(for: self).flaw() }
}
