import EnclaveCoding
import EnclaveCrypto

extension [UInt8] {
  /// Stands between the parts of an input. Lengths would not survive an insertion.
  private static let divider: [UInt8] = [0xFA, 0xDE, 0xFA]

  init(parts: [UInt8]...) { self.init(parts.joined(separator: Self.divider)) }

  init(filler byte: UInt8, _ count: Int = 32) { self.init(repeating: byte, count: count) }

  var text: String { String(decoding: self, as: UTF8.self) }

  /// As many parts as there are, padded with empty ones to a multiple of `count`.
  func parts(inGroupsOf count: Int) -> [[UInt8]] {
    let found = split(separator: Self.divider, omittingEmptySubsequences: false).map { Array($0) }
    return found + [[UInt8]](repeating: [], count: (count - found.count % count) % count)
  }

  /// A record with the checksum that lets this body through to its parser.
  func checksummed(companion: [UInt8] = []) throws -> [UInt8] { try self + HashAlgorithm.sha256.hash(companion + self) }
}

extension String {
  var octets: [UInt8] { Array(utf8) }

  /// As Windows saves it.
  var wide: [UInt8] { [0xFF, 0xFE] + utf16.flatMap { Fields.bytes(of: $0).reversed() } }
}

extension SecretBytes {
  var octets: [UInt8] { withUnsafeBytes { Array($0) } }
}
