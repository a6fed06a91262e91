import FoundationEssentials

// What a key picks up on its way through a variable, a JSON string or a CI secret store.
extension InputText {
  private static let mostLayers: Int = 6
  private static let backslash: UInt8 = UInt8(ascii: "\\")

  /// What `read` finds in the text as it stands, or else under its quotes, its escapes and any hex or base64 of the
  /// whole. If no layer will do, the innermost refusal is thrown, since that one is about the key itself.
  package func unwrapping<Value>(_ read: (InputText) throws -> Value?) throws -> Value? {
    var refusal: (any Error)?
    for layer in sequence(first: self, next: \.inner).prefix(Self.mostLayers) {
      do {
        if let value = try read(layer) { return value }
      } catch {
        refusal = error
      }
      refusal = layer.lossInTransit ?? refusal
    }
    if let refusal { throw refusal }
    return nil
  }

  private var inner: InputText? { unquoted ?? unescaped ?? decoded.flatMap { $0.isEmpty ? nil : InputText($0) } }

  private var trimmed: Data {
    guard let last = bytes.lastIndex(where: { !$0.isWhiteSpace }) else { return Data() }
    return bytes[...last].drop(while: \.isWhiteSpace)
  }

  private var unquoted: InputText? {
    let text = trimmed
    // The last is how bash prints a variable that holds line ends.
    let openings = ["\"", "'", "$'"].map { Array($0.utf8) }
    guard let opening = openings.first(where: { text.starts(with: $0) }), text.count > opening.count,
      text.last == opening.last
    else { return nil }
    return InputText(text.dropFirst(opening.count).dropLast())
  }

  /// With the ASCII escapes of JSON and the shell resolved. Nil if it has none.
  var unescaped: InputText? {
    guard find("\\") != nil else { return nil }
    var rest = bytes.withUnsafeBytes { ArraySlice($0) }
    var plain: [UInt8] = []
    while let byte = rest.popFirst() {
      if byte == Self.backslash, let (meaning, length) = Self.escape(startOf: rest) {
        plain.append(meaning)
        rest = rest.dropFirst(length)
      } else {
        plain.append(byte)
      }
    }
    return plain.count < bytes.count ? InputText(Data(plain)) : nil
  }

  private static func escape(startOf text: ArraySlice<UInt8>) -> (meaning: UInt8, length: Int)? {
    guard let letter = text.first else { return nil }
    switch Unicode.Scalar(letter) {
    case "n": return (0x0a, 1)
    case "r": return (0x0d, 1)
    case "t": return (0x09, 1)
    case "\\", "\"", "'", "/", " ", "\n", "\r": return (letter, 1)
    case "u":
      // Some writers of JSON spell base64's + and = so.
      let digits = text.dropFirst().prefix(4)
      guard digits.count == 4, let value = UInt8(String(decoding: digits, as: UTF8.self), radix: 16), value < 0x80
      else { return nil }
      return (value, 5)
    default: return nil
    }
  }

  /// Names damage that only a guess could undo.
  private var lossInTransit: EnclaveError? {
    func refusal(_ cause: String, _ hint: String) -> EnclaveError {
      EnclaveError(.malformedInput, "The input \(cause).", hint: hint)
    }
    let passWhole = "Put double quotes around the variable, or store the base64 of the whole file."
    // The base64 of DER starts with M.
    if find("-----nM") != nil || find("-----rnM") != nil {
      return refusal("has the letter n where its lines ended: a shell took the backslash from each \\n", passWhole)
    }
    if find("-----BEGIN") != nil, find("-----BEGIN ") == nil {
      return refusal("has lost the spaces of its BEGIN line, or all that came after the first", passWhole)
    }
    let text = trimmed
    guard isPlain, text.count <= 128 else { return nil }
    if ["$", "%", "{{"].contains(where: { text.starts(with: $0.utf8) }), unquoted == nil {
      return refusal("is the name of a variable, and not its value", "Pass it where the variable is expanded.")
    }
    if text.starts(with: "***".utf8) || text.elementsEqual("[MASKED]".utf8) {
      return refusal("is the mask that a CI log shows in place of a secret", "Take the value from the secret itself.")
    }
    return nil
  }
}
