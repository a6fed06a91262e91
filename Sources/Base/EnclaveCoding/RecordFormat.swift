import EnclaveCrypto

/// The frame of a stored record: a version byte, `Fields`, and a SHA-256 checksum. Every version keeps this frame, so
/// that damage is never taken for a newer format, nor for a wrong credential.
package struct RecordFormat {
  private static let checksumLength: Int = 32

  let version: UInt8

  package init(version: UInt8) { self.version = version }

  /// `companion` is data kept beside the record, which the checksum covers too.
  package func encode(_ fields: Fields, companion: [UInt8] = []) throws -> [UInt8] {
    let body = try [version] + fields.encoded()
    return try body + HashAlgorithm.sha256.hash(companion + body)
  }

  package func decode(_ record: [UInt8], companion: [UInt8] = []) throws -> Fields {
    let body = record.dropLast(Self.checksumLength)
    guard let found = body.first, found > 0,
      try HashAlgorithm.sha256.hash(companion + body).elementsEqual(record.suffix(Self.checksumLength))
    else { throw EnclaveError(.malformedInput, "Its checksum does not match.") }
    try requireKnown(version: found, upTo: version)
    return try Fields(decoding: body.dropFirst())
  }

  /// Runs `read`, and puts `subject` and the remedy into what it throws.
  package static func reading<Value>(
    _ subject: String, remedy: String, cause: EnclaveError.Cause? = nil, _ read: () throws -> Value
  ) throws -> Value {
    do {
      return try read()
    } catch let error as EnclaveError where error.code == .newerFormat {
      throw EnclaveError(
        .newerFormat, "\(subject) was written by a later release. \(error.message)", hint: "Upgrade to use it.")
    } catch let error as EnclaveError where error.code == .malformedInput {
      throw EnclaveError(
        .malformedInput, "\(subject) is damaged. \(error.message)", cause: error.cause ?? cause, hint: remedy)
    }
  }
}
