// EnclaveAge: the age v1 file format and its plugin protocol. It streams, and knows nothing of the TPM.

import EnclaveCrypto
import EnclaveSystem

/// Reads an age v1 file, binary or armored, in constant memory.
package final class AgeReader {
  package let isArmored: Bool
  private let source: Source
  private let header: Header
  private let salt: [UInt8]
  private var payloadKey: SecretBytes?

  /// Not to be trusted until `unlock` has succeeded.
  package var stanzas: [AgeStanza] { header.stanzas }

  /// Reads as far as the end of the header. Later calls to `read` come one at a time, but from any thread.
  package init(_ read: @escaping ByteReader) throws {
    let file = Source(read)
    isArmored = try !Self.startsLikeHeader(file)
    source = isArmored ? try Self.removingArmor(from: file) : file
    header = try Header(reading: source)
    salt = Array(try source.peek(Payload.saltLength).first(Payload.saltLength))
    guard salt.count == Payload.saltLength else { throw EnclaveError.badHeader("the file is cut short") }
    source.skip(salt.count)
  }

  /// Nil for armor, and for a length that no whole file has.
  package func plaintextLength(ofFileOf length: Int) -> Int? {
    let start = header.bytes.count + salt.count
    return isArmored || length < start ? nil : Payload.plaintextLength(ofSealed: length - start)
  }

  /// Checks the header's MAC.
  package func unlock(fileKey: SecretBytes) throws {
    guard fileKey.count == FileKey.length, try header.isAuthentic(under: fileKey) else {
      throw EnclaveError.notAuthentic("Its header was altered or damaged: the MAC does not match.")
    }
    payloadKey = try Payload.key(fileKey: fileKey, salt: salt)
  }

  /// Hands over authentic chunks alone, on this thread, but only a normal return says that they were the whole file.
  package func readPayload(_ write: ByteWriter) throws {
    guard let key = payloadKey.take() else {
      throw EnclaveError.misuse("An age file's payload can be read only once, after it is unlocked.")
    }
    let extraData = EnclaveError.notAuthentic("It has extra data after its last chunk.")
    var nextChunk = 0
    var isWhole = false
    try Pipeline.run(keeping: .drain) {
      try Batch(key: key)
    } fill: { batch in
      batch.sealed.removeAll()
      try source.fill(batch.sealed)
      batch.firstChunk = nextChunk
      nextChunk += Payload.batchChunks
      return batch.sealed.count > 0
    } transform: { batch in
      try batch.open()
    } drain: { batch in
      guard !isWhole else { throw extraData }
      try batch.plaintext.drain(to: write)
      switch batch.stop {
      case .wantsMore: break
      case .atBadChunk(let number):
        throw EnclaveError.notAuthentic("It was altered, damaged or cut short: chunk \(number + 1) is not authentic.")
      case .atLastChunk(let bytesAfter):
        guard bytesAfter == 0 else { throw extraData }
        isWhole = true
      }
    }
    guard isWhole else { throw EnclaveError.notAuthentic("It is cut short: its last chunk is missing.") }
  }

  /// Also true of a file that ends within the first words of a header.
  private static func startsLikeHeader(_ source: Source) throws -> Bool {
    let start = try source.peek(Header.family.utf8.count).first(Header.family.utf8.count)
    return !start.isEmpty && Header.family.utf8.starts(with: start)
  }

  private static func removingArmor(from file: Source) throws -> Source {
    guard try !file.peek(1).isEmpty else { throw EnclaveError.notAge("The file is empty.") }
    let mark = ByteOrderMark(startOf: try file.peek(3))
    let text = mark.map(file.converted(after:)) ?? file
    guard let armor = try ArmorReader(text) else {
      guard try text.starts(with: Header.family.utf8) else { throw EnclaveError.notAge() }
      throw EnclaveError.mangled(
        by: mark == nil || mark == .utf8
          ? "a byte-order mark or white space was put in front" : "it was converted to UTF-16")
    }
    let contents = Source(armor.read)
    guard try startsLikeHeader(contents) else {
      throw EnclaveError.notAge("Its ASCII armor does not hold an age file.")
    }
    return contents
  }
}

// Each message can follow a sentence that names the file.
extension EnclaveError {
  private static let tryAnotherCopy: String = "Try another copy of the file, or a backup."

  static func badHeader(_ fault: String) -> EnclaveError {
    EnclaveError(.malformedInput, "Its header is damaged: \(fault).", hint: tryAnotherCopy)
  }

  static func badArmor(_ fault: String) -> EnclaveError {
    EnclaveError(.malformedInput, "Its ASCII armor is damaged: \(fault).", hint: tryAnotherCopy)
  }

  static func notAuthentic(_ message: String) -> EnclaveError {
    EnclaveError(.verificationFailed, message, hint: tryAnotherCopy)
  }

  static func notAge(_ message: String = "It is not an age file.") -> EnclaveError {
    EnclaveError(.malformedInput, message, hint: "Check that this is the right file.")
  }

  static func pastLimit(_ message: String) -> EnclaveError {
    EnclaveError(.inputTooLarge, message, hint: "Check that this is the right file.")
  }

  static func mangled(by change: String) -> EnclaveError {
    EnclaveError(
      .malformedInput, "It is a binary file that was damaged by being handled as text: \(change).",
      hint: "Copy the original again in binary mode. ASCII armor survives such handling.")
  }

  static func misuse(_ message: String) -> EnclaveError { EnclaveError(.internalError, message) }
}
