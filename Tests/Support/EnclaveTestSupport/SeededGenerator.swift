/// SplitMix64: the same numbers on every run, so that a failing property test fails again.
package struct SeededGenerator: RandomNumberGenerator, Sendable {
  private var state: UInt64

  package init(seed: UInt64) { state = seed }

  package mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    let first = (state ^ (state >> 30)) &* 0xBF58_476D_1CE4_E5B9
    let second = (first ^ (first >> 27)) &* 0x94D0_49BB_1331_11EB
    return second ^ (second >> 31)
  }

  package mutating func bytes(count: Int) -> [UInt8] {
    var words: [UInt64] = []
    while words.count * 8 < count { words.append(next().littleEndian) }
    return words.withUnsafeBytes { Array($0.prefix(count)) }
  }
}
