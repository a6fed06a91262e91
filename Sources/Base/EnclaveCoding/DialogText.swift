extension String {
  /// The text with a full-width twin in place of each character that starts or ends markup.
  ///
  /// Some dialogs read their text as Pango's or Qt's markup and others show it as it is, and there is no telling which
  /// will get it. An escape such as `&amp;` would suit only the first kind.
  package var withoutMarkup: String {
    let twins: [Unicode.Scalar: Unicode.Scalar] = ["&": "\u{ff06}", "<": "\u{ff1c}", ">": "\u{ff1e}"]
    return String(String.UnicodeScalarView(unicodeScalars.map { twins[$0] ?? $0 }))
  }
}
