import EnclaveAge
import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

let chunk = 64 << 10
let batch = 4 * chunk

func sample(_ count: Int) -> Data {
  // A prime length, so that no two chunks are alike.
  var generator = SeededGenerator(seed: 1)
  let block = Data(generator.bytes(count: 1021))
  var data = Data()
  while data.count < count { data.append(block) }
  return data.prefix(count)
}

/// Gives `data` out in pieces of at most `piece` bytes.
func reader(_ data: Data, piece: Int = .max) -> ByteReader {
  var offset = 0
  return { buffer in
    let count = min(piece, buffer.count, data.count - offset)
    data.withUnsafeBytes { buffer.copyMemory(from: UnsafeRawBufferPointer(rebasing: $0[offset..<offset + count])) }
    offset += count
    return count
  }
}

func encrypt(
  to recipients: [any AgeRecipient], armored: Bool = false, _ write: (AgeWriter) throws -> Void
) throws -> Data {
  var file = Data()
  let key = try AgeWriter.newFileKey()
  let writer = try AgeWriter(fileKey: key, stanzas: recipients.map { try $0.wrap(key) }, armored: armored) {
    file.append($0.bindMemory(to: UInt8.self))
  }
  try write(writer)
  try writer.finish()
  return file
}

func encrypt(_ plaintext: Data, to recipient: some AgeRecipient, armored: Bool = false) throws -> Data {
  try encrypt(to: [recipient], armored: armored) { try $0.write(allOf: reader(plaintext)) }
}

/// What came of reading a file, however far that got.
struct Opening {
  enum Stage { case header, match, mac, payload, done }

  private(set) var stage = Stage.header
  private(set) var released = Data()
  private(set) var error: EnclaveError?

  init(_ file: Data, with identities: [any AgeIdentity], piece: Int = .max) throws {
    do {
      let age = try AgeReader(reader(file, piece: piece))
      var key: SecretBytes?
      for identity in identities where key == nil { key = try identity.unwrap(age.stanzas) }
      stage = .match
      guard let key else { return }
      stage = .mac
      try age.unlock(fileKey: key)
      stage = .payload
      try age.readPayload { released.append($0.bindMemory(to: UInt8.self)) }
      stage = .done
    } catch let refusal as EnclaveError {
      error = refusal
    }
  }
}

func decrypt(_ file: Data, with identity: some AgeIdentity, piece: Int = .max) throws -> Data {
  let opening = try Opening(file, with: [identity], piece: piece)
  if let error = opening.error { throw error }
  try #require(opening.stage == .done)
  return opening.released
}

func string(_ bytes: some ContiguousBytes) -> String { bytes.withUnsafeBytes { String(decoding: $0, as: UTF8.self) } }

func utf16(_ text: String, bigEndian: Bool = false) -> Data {
  ("\u{feff}" + text).utf16.map { bigEndian ? $0.bigEndian : $0.littleEndian }.withUnsafeBytes { Data($0) }
}
