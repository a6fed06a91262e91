import EnclaveCrypto
import EnclaveSystem

/// Writes an age v1 file, binary or armored, in constant memory. The file is whole only after `finish`.
package final class AgeWriter {
  private let output: ByteWriter
  private let armor: ArmorWriter?
  private let key: SecretBytes
  private var payload: Payload
  private var nextChunk: Int = 0
  private var isOpen: Bool = true
  /// A chunk waits here until a byte after it shows that it is not the last.
  private let pending: Buffer = Buffer(capacity: Payload.batchLength, isSecret: true)
  private let sealed: Buffer = Buffer(capacity: Payload.sealedBatchLength)

  package static func newFileKey() throws -> SecretBytes { try .random(count: FileKey.length) }

  /// Writes the header. Later calls to `write` come one at a time, but from any thread.
  package init(fileKey: SecretBytes, stanzas: [AgeStanza], armored: Bool, _ write: @escaping ByteWriter) throws {
    guard fileKey.count == FileKey.length else { throw EnclaveError(.invalidArgument, "A file key is 16 bytes.") }
    let header = try Header(stanzas: stanzas, fileKey: fileKey)
    let salt = try randomBytes(count: Payload.saltLength)
    key = try Payload.key(fileKey: fileKey, salt: salt)
    payload = try Payload(key: key)
    armor = armored ? try ArmorWriter(write) : nil
    output = armor?.write ?? write
    try (header.bytes + salt).withUnsafeBytes(output)
  }

  package func write(_ bytes: UnsafeRawBufferPointer) throws {
    try whileOpen {
      let toEndOfChunk = (Payload.chunkLength - pending.count % Payload.chunkLength) % Payload.chunkLength
      let rest = bytes.after(try pending.append(copying: bytes.first(toEndOfChunk)))
      guard rest.count > 0 else { return }
      try pending.drain { try seal($0) }
      // All but the last chunk is sealed from where it lies.
      let settled = (rest.count - 1) / Payload.chunkLength * Payload.chunkLength
      if settled > 0 { try seal(rest.first(settled)) }
      _ = try pending.append(copying: rest.after(settled))
    }
  }

  /// Calls `read` on this thread alone.
  package func write(allOf read: ByteReader) throws {
    try whileOpen {
      try sealed.drain(to: output)
      try Pipeline.run(
        keeping: .fill, makeBatch: { try Batch(key: key) }, fill: { try fill($0, from: read) },
        transform: { try $0.seal() }, drain: { try $0.sealed.drain(to: output) })
    }
  }

  package func finish() throws {
    try whileOpen {
      try seal(pending.bytes, endsFile: true)
      try sealed.drain(to: output)
      try armor?.finish()
    }
    isOpen = false
  }

  /// A failure closes the writer for good, so that a file with a gap can never be finished.
  private func whileOpen(_ work: () throws -> Void) throws {
    guard isOpen else { throw EnclaveError.misuse("An age file cannot be written to after it has ended or failed.") }
    isOpen = false
    try work()
    isOpen = true
  }

  /// False if the input ends first. What may be the end of the file always stays pending.
  private func fill(_ batch: Batch, from read: ByteReader) throws -> Bool {
    let plaintext = batch.plaintext
    plaintext.removeAll()
    try pending.drain { _ = try plaintext.append(copying: $0) }
    while plaintext.room > 0, try plaintext.append(read) > 0 {}
    let isFull = plaintext.room == 0
    _ = try pending.append(copying: plaintext.bytes.after(isFull ? Payload.batchLength : 0))
    batch.firstChunk = nextChunk
    if isFull { nextChunk += Payload.batchChunks }
    return isFull
  }

  private func seal(_ bytes: UnsafeRawBufferPointer, endsFile: Bool = false) throws {
    var rest = bytes
    repeat {
      let batch = rest.first(sealed.room / Payload.sealedChunkLength * Payload.chunkLength)
      rest = rest.after(batch.count)
      nextChunk += try payload.seal(batch, firstChunk: nextChunk, endsFile: endsFile && rest.count == 0, into: sealed)
      if sealed.room == 0 { try sealed.drain(to: output) }
    } while rest.count > 0
  }
}
