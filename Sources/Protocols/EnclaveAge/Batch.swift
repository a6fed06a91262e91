import EnclaveCrypto

/// A few chunks on their way through a pipeline, with a cipher of their own. It is used over and over.
final class Batch {
  /// With room for one byte more, which shows that the last chunk here is not the file's.
  let plaintext: Buffer = Buffer(capacity: Payload.batchLength + 1, isSecret: true)
  let sealed: Buffer = Buffer(capacity: Payload.sealedBatchLength)
  var firstChunk: Int = 0
  private(set) var stop: Payload.Stop = .wantsMore
  private var payload: Payload

  init(key: SecretBytes) throws { payload = try Payload(key: key) }

  func seal() throws {
    _ = try payload.seal(
      plaintext.bytes.first(Payload.batchLength), firstChunk: firstChunk, endsFile: false, into: sealed)
  }

  func open() throws { stop = try payload.open(sealed.bytes, firstChunk: firstChunk, into: plaintext) }
}
