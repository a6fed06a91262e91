extension String {
  /// What is before and after the first `separator`. By scalars, since a combining mark would fuse with it.
  package func cut(at separator: Unicode.Scalar) -> (String, String)? {
    unicodeScalars.firstIndex(of: separator).map {
      (String(unicodeScalars[..<$0]), String(unicodeScalars[$0...].dropFirst()))
    }
  }

  /// Cut between scalars, with an ellipsis that counts toward `limit`.
  package func cut(toBytes limit: Int) -> String {
    guard utf8.count > limit else { return self }
    var room = limit - 3
    let kept = unicodeScalars.prefix { scalar in
      room -= scalar.utf8.count
      return room >= 0
    }
    return String(kept) + "..."
  }
}
