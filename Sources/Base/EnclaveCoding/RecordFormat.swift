// EnclaveCoding: how values become bytes and text. It frames stored records, reads and writes JSON, and makes text fit
// to show.

import EnclaveCrypto

/// The frame of a stored record: a version byte, `Fields`, and a SHA-256 checksum. Every version keeps this frame, so
/// that damage is never taken for a newer format, nor for a wrong credential.
package struct RecordFormat: Sendable {
  private static let checksumLength: Int = 32

  private let firstVersion: UInt8
  private let laterFields: [UInt8: UInt8]

  /// `laterFields` gives, for each tag that `version` did not have, the version that brought it.
  package init(version: UInt8, laterFields: [UInt8: UInt8] = [:]) {
    self.firstVersion = version
    self.laterFields = laterFields
  }

  /// Writes the lowest version that has all these fields, so that older releases read whatever they can.
  /// `companion` is data kept beside the record, which the checksum covers too.
  package func encode(_ fields: Fields, companion: [UInt8] = []) throws -> [UInt8] {
    let body = try [lowestVersion(for: fields)] + fields.encoded()
    return try body + HashAlgorithm.sha256.hash(companion + body)
  }

  package func decode(_ record: [UInt8], companion: [UInt8] = []) throws -> (version: UInt8, fields: Fields) {
    let body = record.dropLast(Self.checksumLength)
    guard let version = body.first, version > 0,
      try HashAlgorithm.sha256.hash(companion + body).elementsEqual(record.suffix(Self.checksumLength))
    else { throw EnclaveError(.malformedInput, "Its checksum does not match.") }
    try requireKnown(version: version, upTo: laterFields.values.max() ?? firstVersion)
    let fields = try Fields(decoding: body.dropFirst())
    guard lowestVersion(for: fields) <= version else { throw Fields.malformed }
    return (version, fields)
  }

  private func lowestVersion(for fields: Fields) -> UInt8 {
    laterFields.filter { fields.has($0.key) }.values.max() ?? firstVersion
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

/// Numbered byte strings, the body of our binary records: each is a tag (1 byte), a length (2) and a value, with tags
/// strictly rising. So a record has one encoding, and a reader can tell that it has met a field that it does not know.
package struct Fields {
  private var values: [UInt8: [UInt8]] = [:]

  package init() {}

  package init(decoding bytes: ArraySlice<UInt8>) throws {
    var (rest, lastTag) = (bytes, -1)
    while let tag = rest.popFirst() {
      guard Int(tag) > lastTag, let high = rest.popFirst(), let low = rest.popFirst() else { throw Self.malformed }
      let length = Int(high) << 8 | Int(low)
      guard length <= rest.count else { throw Self.malformed }
      values[tag] = Array(rest.prefix(length))
      (rest, lastTag) = (rest.dropFirst(length), Int(tag))
    }
  }

  package func encoded() throws -> [UInt8] {
    try values.keys.sorted().flatMap { tag in
      let value = values[tag] ?? []
      guard let length = UInt16(exactly: value.count) else { throw Self.malformed }
      return [tag] + Self.bytes(of: length) + value
    }
  }

  package mutating func put(_ tag: UInt8, _ value: [UInt8]?) { values[tag] = value }

  package mutating func put(_ tag: UInt8, number: UInt32) { put(tag, Self.bytes(of: number)) }

  package func has(_ tag: UInt8) -> Bool { values[tag] != nil }

  package mutating func takeIfPresent(_ tag: UInt8) -> [UInt8]? { values.removeValue(forKey: tag) }

  package mutating func take(_ tag: UInt8) throws -> [UInt8] {
    guard let value = takeIfPresent(tag) else { throw Self.malformed }
    return value
  }

  package mutating func take(_ tag: UInt8, length: Int) throws -> [UInt8] {
    let value = try take(tag)
    guard value.count == length else { throw Self.malformed }
    return value
  }

  package mutating func takeNumber(_ tag: UInt8) throws -> UInt32 { Self.number(try take(tag, length: 4)[...]) }

  package mutating func put(_ tag: UInt8, signed number: Int64) { put(tag, Self.bytes(of: number)) }

  package mutating func takeSigned(_ tag: UInt8) throws -> Int64 { Self.signed(try take(tag, length: 8)[...]) }

  package mutating func takeText(_ tag: UInt8) throws -> String {
    guard let text = String(validating: try take(tag), as: UTF8.self) else { throw Self.malformed }
    return text
  }

  /// Refuses fields that nobody took.
  package func finish() throws { if !values.isEmpty { throw Self.malformed } }

  package static let malformed: EnclaveError = EnclaveError(.malformedInput, "Its fields are not those of its version.")

  package static func number(_ bytes: ArraySlice<UInt8>) -> UInt32 { bytes.reduce(0) { $0 << 8 | UInt32($1) } }

  package static func signed(_ bytes: ArraySlice<UInt8>) -> Int64 { bytes.reduce(0) { $0 << 8 | Int64($1) } }

  package static func bytes(of number: some FixedWidthInteger) -> [UInt8] {
    withUnsafeBytes(of: number.bigEndian, Array.init)
  }
}

/// Refuses what a later release wrote. The message can follow a sentence that names the file.
package func requireKnown<Version: BinaryInteger>(version: Version, upTo latest: Version) throws {
  guard version <= latest else {
    throw EnclaveError(
      .newerFormat, "It has format version \(version), and this release reads up to \(latest).",
      hint: "Upgrade to use it.")
  }
}

/// Says which file is at fault in errors about a file's content.
package func namingFaults<Value>(in subject: String, _ body: () throws -> Value) throws -> Value {
  let faults: [EnclaveError.Code] = [.verificationFailed, .malformedInput, .inputTooLarge, .newerFormat]
  do { return try body() } catch let error as EnclaveError where faults.contains(error.code) {
    throw error.prefixed("Cannot read \(subject).")
  }
}
