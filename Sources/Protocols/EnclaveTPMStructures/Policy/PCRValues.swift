package import CEnclaveMU
import EnclaveCoding
import EnclaveCrypto

/// What some PCRs of the SHA-256 bank hold.
package struct PCRValues: Hashable, Sendable {
  package static let validIndices: Range<Int> = 0..<24

  package let values: [Int: [UInt8]]

  package init(_ values: [Int: [UInt8]]) throws {
    guard values.allSatisfy({ Self.validIndices.contains($0.key) && $0.value.count == 32 }) else {
      throw EnclaveError(.malformedInput, "A PCR's number or value is out of range.")
    }
    self.values = values
  }

  /// Each PCR's number in a byte and then its value, in rising order.
  package var encoded: [UInt8] { indices.flatMap { [UInt8(clamping: $0)] + (values[$0] ?? []) } }

  package init(decoding bytes: [UInt8]) throws {
    guard bytes.count.isMultiple(of: 33) else { throw Fields.malformed }
    let entries = stride(from: 0, to: bytes.count, by: 33).map { (Int(bytes[$0]), Array(bytes[$0 + 1..<$0 + 33])) }
    try self.init(Dictionary(entries) { first, _ in first })
    guard indices == entries.map(\.0) else { throw Fields.malformed }
  }

  package var indices: [Int] { values.keys.sorted() }

  package func digest() throws -> [UInt8] { try HashAlgorithm.sha256.hash(indices.flatMap { values[$0] ?? [] }) }

  package static func selection(of indices: [Int]) -> TPML_PCR_SELECTION {
    var selection = TPML_PCR_SELECTION()
    selection.count = 1
    selection.pcrSelections.0.hash = TPM2_ALG_SHA256
    selection.pcrSelections.0.sizeofSelect = 3
    withUnsafeMutableBytes(of: &selection.pcrSelections.0.pcrSelect) { bits in
      for index in indices where validIndices.contains(index) { bits[index / 8] |= 1 << (index % 8) }
    }
    return selection
  }
}

extension PCRValues {
  package enum Weakness: Sendable {
    /// Any program can reset it, and then extend it to any value that it has seen.
    case resettable
    /// It still holds its initial value.
    case unmeasured
    /// The running system extends it: IMA does so to 10, and systemd to 11 at each phase of a boot.
    case changesWithinBoot
  }

  /// The TPM binds a key to any PCR, though these are no steady record of how the machine booted.
  package var weaknesses: [(index: Int, weakness: Weakness)] {
    indices.compactMap { index in
      if [16, 23].contains(index) { return (index, .resettable) }
      if [10, 11].contains(index) { return (index, .changesWithinBoot) }
      return Set(values[index] ?? []).count == 1 ? (index, .unmeasured) : nil
    }
  }
}
