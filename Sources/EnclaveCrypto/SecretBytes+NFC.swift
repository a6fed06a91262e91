extension SecretBytes {
  /// The text in Unicode's composed form, so that it is the same secret on every keyboard. Bytes that are not UTF-8
  /// stay as they are.
  package func normalizedToNFC() -> SecretBytes {
    // One pass of Swift's normaliser leaves marks out of order beside the Tibetan vowels U+0F73, U+0F75 and U+0F81.
    // The second finds those split up, and so the result is Unicode's, and stays the same when Swift is put right.
    composed().composed()
  }

  private func composed() -> SecretBytes {
    withUnsafeBytes { bytes in
      guard bytes.contains(where: { $0 >= 0x80 }),
        !transcode(bytes.makeIterator(), from: UTF8.self, to: UTF32.self, stoppingOnError: true, into: { _ in })
      else { return self }
      // Only a String can be normalised. This one is ours alone, so its memory can be wiped; the normaliser's own
      // buffer of a few characters cannot.
      var text = String(decoding: bytes, as: UTF8.self)
      defer { text.withUTF8 { Self.wipe(UnsafeMutableRawBufferPointer(mutating: UnsafeRawBufferPointer($0))) } }
      var length = 0
      text._withNFCCodeUnits { _ in length += 1 }
      return SecretBytes(count: length) { output in
        var position = 0
        text._withNFCCodeUnits {
          output[position] = $0
          position += 1
        }
      }
    }
  }
}
