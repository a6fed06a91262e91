import EnclaveCoding
import FoundationEssentials
import TPMEnclave

/// Reads a `.env` file. There is no standard, so it refuses what the common readers disagree on.
///
/// No message quotes the file, since any part of it may be a secret.
package struct Dotenv {
  package static let maximumLength: Int = 1 << 20

  private var rest: Slice<UnsafeRawBufferPointer>
  private var line: Int = 1

  package static func variables(in file: SecretBytes) throws -> [(name: String, value: SecretBytes)] {
    try file.withUnsafeBytes { bytes in
      guard !bytes.contains(0),
        !transcode(bytes.makeIterator(), from: UTF8.self, to: UTF32.self, stoppingOnError: true, into: { _ in })
      else {
        throw EnclaveError(
          .malformedInput, "It is not UTF-8 text. It may be UTF-16 or Latin-1.", hint: "Save it as UTF-8.")
      }
      var reader = Dotenv(rest: bytes.withoutUTF8Mark)
      var (variables, lines): ([(name: String, value: SecretBytes)], [String: Int]) = ([], [:])
      while let name = try reader.nextName() {
        if let first = lines.updateValue(reader.line, forKey: name) {
          throw reader.refusal("sets the variable of line \(first) again", hint: "Keep one of the two.")
        }
        variables.append((name, try reader.value()))
      }
      return variables
    }
  }

  /// Whether a shell would take it as a variable's name.
  package static func isName(_ text: String) -> Bool { text.first?.isNumber == false && text.utf8.allSatisfy(isInName) }

  private static func isInName(_ byte: UInt8) -> Bool {
    let character = Character(Unicode.Scalar(byte))
    return character.isASCII && (character.isLetter || character.isNumber || character == "_")
  }

  /// Leaves the value next. Nil at the end of the file.
  private mutating func nextName() throws -> String? {
    while !rest.isEmpty, try skipToNextLine() {}
    guard !rest.isEmpty else { return nil }
    var name = word()
    if name == "export", rest.first != UInt8(ascii: "=") { name = word() }
    guard Self.isName(name), take("=") else {
      throw refusal(
        "is not NAME=VALUE", hint: "A name has letters, digits and underscores. Quote a value of several lines.")
    }
    return name
  }

  private mutating func word() -> String {
    let word = rest.prefix(while: Self.isInName)
    rest = rest.dropFirst(word.count)
    skipBlanks()
    return String(decoding: word, as: UTF8.self)
  }

  private mutating func value() throws -> SecretBytes {
    let start = rest
    skipBlanks()
    guard let quote = ["\"", "'"].first(where: { take($0) }) else {
      rest = start
      return try bareValue()
    }
    let value = try quotedValue(endingIn: quote)
    guard try skipToNextLine() else { throw refusal("goes on after its closing quote") }
    return value
  }

  private mutating func bareValue() throws -> SecretBytes {
    let whole = rest.prefix { !"\r\n#".utf8.contains($0) }
    rest = rest.dropFirst(whole.count)
    guard rest.first != UInt8(ascii: "#") || whole.last.map(Self.isBlank) == true else {
      throw refusal("has a # that may start a comment")
    }
    var value = whole.drop(while: Self.isBlank)
    while value.last.map(Self.isBlank) == true { value = value.dropLast() }
    guard !value.contains(UInt8(ascii: "\\")) else { throw refusal("has a backslash that readers take differently") }
    let setsAnother = value.split(whereSeparator: Self.isBlank).dropFirst().contains {
      $0.first.map(Self.isInName) == true && $0.drop(while: Self.isInName).first == UInt8(ascii: "=")
    }
    if setsAnother { throw refusal("may set two variables") }
    try refuseExpansion(in: value)
    _ = try skipToNextLine()
    return SecretBytes(UnsafeRawBufferPointer(rebasing: value))
  }

  private mutating func quotedValue(endingIn quote: Unicode.Scalar) throws -> SecretBytes {
    let (start, firstLine) = (rest, line)
    var (length, isEscaped) = (0, false)
    for byte in rest {
      if byte == UInt8(ascii: quote), !isEscaped { break }
      isEscaped = !isEscaped && byte == UInt8(ascii: "\\") && quote == "\""
      length += 1
    }
    guard length < rest.count else { throw refusal("opens a quote that nothing closes", hint: "Close it.") }
    if quote == "\"" { try refuseExpansion(in: rest.prefix(length)) }
    return try SecretBytes(capacity: length) { output in
      var count = 0
      while !take(quote) {
        output[count] = try nextByte(inside: quote)
        count += 1
      }
      guard quote == "\"" || start.prefix(length).last != UInt8(ascii: "\\") else {
        line = firstLine
        throw refusal("has a backslash before a quote, which readers take differently", hint: "Use double quotes.")
      }
      return count
    }
  }

  private mutating func nextByte(inside quote: Unicode.Scalar) throws -> UInt8 {
    if try takeLineEnd() { return UInt8(ascii: "\n") }
    guard quote == "\"", take("\\") else { return rest.popFirst() ?? 0 }
    if take("n") { return UInt8(ascii: "\n") }
    guard let escaped = ["\"", "\\"].first(where: { take($0) }) else {
      throw refusal("has a backslash that readers take differently")
    }
    return UInt8(ascii: escaped)
  }

  private func refuseExpansion(in value: Slice<UnsafeRawBufferPointer>) throws {
    let expands = zip(value, value.dropFirst()).contains {
      $0 == UInt8(ascii: "$") && (Self.isInName($1) || "{($".utf8.contains($1))
    }
    if expands || value.contains(UInt8(ascii: "`")) {
      throw refusal("has a $ or a backquote that some readers would expand")
    }
  }

  /// Passes blanks, a comment and the line's end. False if something else comes first.
  private mutating func skipToNextLine() throws -> Bool {
    skipBlanks()
    if take("#") { rest = rest.drop { !"\r\n".utf8.contains($0) } }
    return try takeLineEnd() || rest.isEmpty
  }

  private mutating func takeLineEnd() throws -> Bool {
    let hasReturn = take("\r")
    guard take("\n") else {
      if hasReturn { throw refusal("ends in a carriage return alone", hint: "Save it with LF or CRLF.") }
      return false
    }
    line += 1
    return true
  }

  private mutating func skipBlanks() { rest = rest.drop(while: Self.isBlank) }

  private static func isBlank(_ byte: UInt8) -> Bool { " \t".utf8.contains(byte) }

  private mutating func take(_ character: Unicode.Scalar) -> Bool {
    guard rest.first == UInt8(ascii: character) else { return false }
    rest = rest.dropFirst()
    return true
  }

  private func refusal(_ fault: String, hint: String = "To keep the value as it stands, put it in single quotes.")
    -> EnclaveError
  {
    EnclaveError(.malformedInput, "Line \(line) \(fault).", hint: hint)
  }
}

extension Keychain.Blocking {
  /// Adds each value as an item of `service`, or none of them. With no `rules`, an item that is replaced keeps its own.
  package func `import`(
    _ variables: [(name: String, value: SecretBytes)], service: String, group: String, rules: AccessControl?,
    replacing: Bool,
    context: AuthenticationContext?
  ) throws {
    let (now, store) = (Date.now.milliseconds, try ItemStore(in: enclave))
    let items = try variables.map { account, value in
      let name = Keychain.Name(service: service, account: account, group: group)
      try name.validate()
      let old = rules == nil ? try store?.sealedItem(name) : nil
      let known = try store?.item(name)
      let item = StoredItem(
        name: name, label: known?.label ?? "", created: known?.created ?? now, modified: now,
        isThisDeviceOnly: known?.isThisDeviceOnly ?? false, keyName: [])
      return ExportedItem(
        item: item, accessControl: rules ?? old?.key.accessControl ?? .privateKeyUsage, value: value.keepingLineEnd)
    }
    try self.import(items, replacing: replacing, context: context)
  }
}
