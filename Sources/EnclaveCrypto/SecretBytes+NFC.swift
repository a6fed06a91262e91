extension SecretBytes {
  /// The text in Unicode's composed form, so that it is the same secret on every keyboard. Bytes that are not UTF-8
  /// stay as they are.
  package func normalizedToNFC() -> SecretBytes {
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
