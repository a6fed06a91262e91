import EnclaveCrypto

/// The chunks after the header. Work is done a batch at a time, and a batch depends on nothing but the key and the
/// number of its first chunk.
struct Payload {
  /// Where the opening of a batch stopped.
  enum Stop {
    /// Every chunk was authentic, and none was the last.
    case wantsMore
    case atLastChunk(bytesAfter: Int)
    case atBadChunk(number: Int)
  }

  static let saltLength: Int = 16
  static let chunkLength: Int = 64 << 10
  static let sealedChunkLength: Int = chunkLength + ChaCha20Poly1305.tagLength
  /// Small enough to stay in a core's cache, and large enough that threads seldom meet.
  static let batchChunks: Int = 4
  static let batchLength: Int = batchChunks * chunkLength
  static let sealedBatchLength: Int = batchChunks * sealedChunkLength

  private let cipher: ChaCha20Poly1305
  private var nonce: [UInt8] = [UInt8](repeating: 0, count: ChaCha20Poly1305.nonceLength)

  init(key: SecretBytes) throws { cipher = try ChaCha20Poly1305(key: key) }

  static func key(fileKey: SecretBytes, salt: [UInt8]) throws -> SecretBytes {
    try deriveKey(from: fileKey, salt: salt, label: "payload")
  }

  /// Nil if no plaintext seals to this length.
  static func plaintextLength(ofSealed length: Int) -> Int? {
    let (whole, rest) = length.quotientAndRemainder(dividingBy: sealedChunkLength)
    if rest == 0 { return whole > 0 ? whole * chunkLength : nil }
    let last = rest - ChaCha20Poly1305.tagLength
    return last > 0 || (last == 0 && whole == 0) ? whole * chunkLength + last : nil
  }

  /// Appends to `output`, and returns the count of chunks. Only the batch that ends the file may have a short one.
  mutating func seal(_ batch: UnsafeRawBufferPointer, firstChunk: Int, endsFile: Bool, into output: Buffer) throws
    -> Int
  {
    var (rest, number) = (batch, firstChunk)
    repeat {
      let chunk = rest.first(Self.chunkLength)
      rest = rest.after(chunk.count)
      setNonce(number, isLast: endsFile && rest.count == 0)
      try output.append {
        try cipher.seal(chunk, nonce: nonce, into: $0)
        return chunk.count + ChaCha20Poly1305.tagLength
      }
      number += 1
    } while rest.count > 0
    return number - firstChunk
  }

  /// Appends the plaintext of each authentic chunk to `output`.
  mutating func open(_ batch: UnsafeRawBufferPointer, firstChunk: Int, into output: Buffer) throws -> Stop {
    var (rest, number) = (batch, firstChunk)
    while rest.count > 0 {
      let chunk = rest.first(Self.sealedChunkLength)
      rest = rest.after(chunk.count)
      // Only its tag tells whether a full chunk is the last.
      if chunk.count == Self.sealedChunkLength, try open(chunk, number, isLast: false, into: output) {
        number += 1
        continue
      }
      let isNeedlesslyEmpty = chunk.count == ChaCha20Poly1305.tagLength && number > 0
      return try !isNeedlesslyEmpty && open(chunk, number, isLast: true, into: output)
        ? .atLastChunk(bytesAfter: rest.count) : .atBadChunk(number: number)
    }
    return .wantsMore
  }

  private mutating func open(_ chunk: UnsafeRawBufferPointer, _ number: Int, isLast: Bool, into output: Buffer) throws
    -> Bool
  {
    setNonce(number, isLast: isLast)
    var isAuthentic = false
    try output.append {
      isAuthentic = try cipher.open(chunk, nonce: nonce, into: $0)
      return isAuthentic ? chunk.count - ChaCha20Poly1305.tagLength : 0
    }
    return isAuthentic
  }

  /// An 11-byte big-endian counter, then a flag.
  private mutating func setNonce(_ number: Int, isLast: Bool) {
    nonce.withUnsafeMutableBytes { $0.storeBytes(of: Int64(number).bigEndian, toByteOffset: 3, as: Int64.self) }
    nonce[11] = isLast ? 1 : 0
  }
}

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
