import EnclaveCrypto
import Testing

/// A secret's NFC feeds its authValue, and Unicode's tables grow with each version. Tables that are older or newer
/// than these cases would strand the keys of someone whose passcode has such characters. Never change a case.
struct FrozenNormalizationTests {
  @Test(
    arguments: [
      // Marks that sort round U+0323 or U+0301, from Unicode 10, 11, 12, 13, 14, 14, 15, 15 and 15.
      ("a\u{1DF6}\u{323}", "\u{1EA1}\u{1DF6}"),
      ("a\u{7FD}\u{301}", "\u{E1}\u{7FD}"),
      ("a\u{1E130}\u{323}", "\u{1EA1}\u{1E130}"),
      ("a\u{1AC0}\u{301}", "\u{E1}\u{1AC0}"),
      ("a\u{898}\u{323}", "\u{1EA1}\u{898}"),
      ("a\u{1DFA}\u{301}", "\u{E1}\u{1DFA}"),
      ("a\u{10EFD}\u{301}", "\u{E1}\u{10EFD}"),
      ("a\u{1E08F}\u{323}", "\u{1EA1}\u{1E08F}"),
      ("a\u{11F41}\u{301}", "\u{E1}\u{11F41}"),
      // A pair that composes, from Unicode 13.
      ("\u{11935}\u{11930}", "\u{11938}"),
      // From Unicode 16.
      ("a\u{897}\u{323}", "\u{1EA1}\u{897}"),
      ("\u{105D2}\u{307}", "\u{105C9}"),
      // From Unicode 17.
      ("a\u{1ACF}\u{323}", "\u{1EA1}\u{1ACF}"),
    ].map { (Array($0.utf8), Array($1.utf8)) })
  func recentCharactersKeepTheirForm(typed: [UInt8], normalized: [UInt8]) {
    // As bytes, since strings that differ only in their form are equal.
    #expect(SecretBytes(typed).normalizedToNFC().withUnsafeBytes { Array($0) } == normalized)
  }
}
