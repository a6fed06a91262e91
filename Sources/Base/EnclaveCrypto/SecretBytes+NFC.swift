extension SecretBytes {
  /// The text in Unicode's composed form, so that it is the same secret on every keyboard. Bytes that are not UTF-8
  /// stay as they are.
  package func normalizedToNFC() -> SecretBytes {
    guard withUnsafeBytes({ $0.contains { $0 >= 0x80 } }), let prepared = splittingTibetanVowels() else { return self }
    // Only a String can be normalised. This one is ours alone, so its memory can be wiped; the normaliser's own
    // buffer of a few characters cannot.
    var text = prepared.withUnsafeBytes { String(decoding: $0, as: UTF8.self) }
    defer { text.withUTF8 { Self.wipe(UnsafeMutableRawBufferPointer(mutating: UnsafeRawBufferPointer($0))) } }
    return SecretBytes(collecting: { text._withNFCCodeUnits($0) })
  }

  /// Swift's normaliser misplaces the marks around three vowels, which are not marks but decompose into marks.
  /// Splitting them first gives Unicode's result, which stays the same when Swift is put right. Nil if not UTF-8.
  private func splittingTibetanVowels() -> SecretBytes? {
    var isDamaged = false
    let split = SecretBytes(collecting: { emit in
      func encode(_ value: UInt32) { Unicode.Scalar(value)?.utf8.forEach(emit) }
      isDamaged = withUnsafeBytes { bytes in
        transcode(bytes.makeIterator(), from: UTF8.self, to: UTF32.self, stoppingOnError: true) { value in
          if value == 0x0F73 || value == 0x0F75 || value == 0x0F81 {
            encode(0x0F71)
            encode(value - 1)
          } else {
            encode(value)
          }
        }
      }
    })
    return isDamaged ? nil : split
  }

  /// Runs `produce` twice, to count its bytes and to keep them, so that no buffer has to grow and leave a copy behind.
  private init(collecting produce: ((UInt8) -> Void) -> Void) {
    var length = 0
    produce { _ in length += 1 }
    self.init(count: length) { output in
      var position = 0
      produce {
        output[position] = $0
        position += 1
      }
    }
  }
}
