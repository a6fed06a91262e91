internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// A PKCS#10 request, which libcrypto builds around a signature that is made elsewhere.
package final class CertificateRequest {
  private static let maximumLength: Int = 64 << 10
  private static let kinds: [String: EnclaveNameKind] = [
    "dns": .host, "ip": .address, "email": .email, "uri": .resource,
  ]

  private let draft: OpaquePointer

  /// `subject` is written as for `openssl req -subj`, and each of `alternativeNames` as `DNS:…`, `IP:…`, `email:…` or `URI:…`.
  package init(subject: String, alternativeNames: [String]) throws {
    guard let draft = enclave_request_new() else { throw EnclaveError.libcrypto("start a certificate request") }
    self.draft = draft
    let texts = [subject] + alternativeNames
    guard texts.reduce(0, { $0 + $1.utf8.count }) <= Self.maximumLength else {
      throw EnclaveError(.inputTooLarge, "The request's names are over the limit of 64 KiB.")
    }
    guard !texts.contains(where: { $0.utf8.contains(0) }) else {
      throw EnclaveError(.invalidArgument, "A name holds NUL.")
    }
    let attributes = try Self.attributes(of: subject)
    guard !attributes.isEmpty || !alternativeNames.isEmpty else {
      throw EnclaveError(.invalidArgument, "The request names nobody.", hint: "Give a subject or an alternative name.")
    }
    for (text, joinsLast) in attributes { try add(attribute: text, joinsLast: joinsLast) }
    try alternativeNames.forEach(add(name:))
  }

  deinit { enclave_request_free(draft) }

  /// The request in PEM. Call it once.
  package func pem(for key: P256PublicKey, signingDigest sign: ([UInt8]) throws -> P256Signature) throws -> String {
    var digest = [UInt8](repeating: 0, count: 32)
    let action = "build a certificate request"
    try require(
      key.derRepresentation.withUnsafeBytes { enclave_request_digest(draft, EnclaveBytes($0), &digest) }, to: action)
    try require(
      sign(digest).derRepresentation.withUnsafeBytes { enclave_request_sign(draft, EnclaveBytes($0)) }, to: action)
    var der = [UInt8](repeating: 0, count: Int(enclave_request_encode(draft, nil)))
    try require(!der.isEmpty && enclave_request_encode(draft, &der) == der.count, to: action)
    return PEMBlock(label: "CERTIFICATE REQUEST", bytes: der).text
  }

  private func add(attribute text: String, joinsLast: Bool) throws {
    guard let (written, value) = text.cut(at: "="), !value.isEmpty else {
      throw EnclaveError(
        .invalidArgument, "\"\(text.printable)\" in the subject is not TYPE=VALUE.", hint: Self.subjectHint)
    }
    // Upper case first: to libcrypto, `uid` is not `UID` but another attribute.
    let spellings =
      ["email", "emailaddress"].contains(written.lowercased()) ? ["emailAddress"] : [written.uppercased(), written]
    guard let type = spellings.first(where: { enclave_request_knows_attribute($0) }) else {
      throw EnclaveError(
        .invalidArgument, "\"\(written.printable)\" is no attribute of a subject.", hint: Self.subjectHint)
    }
    guard enclave_request_add_attribute(draft, type, value, joinsLast) else {
      throw EnclaveError(
        .invalidArgument, "The subject's \(type) cannot be \"\(value.printable)\".",
        hint: "A country has 2 letters, a common name up to 64 characters, and an email address only ASCII.")
    }
  }

  private func add(name text: String) throws {
    guard let (prefix, value) = text.cut(at: ":"), let kind = Self.kinds[prefix.lowercased()], !value.isEmpty else {
      throw EnclaveError(
        .invalidArgument, "\"\(text.printable)\" is not an alternative name.",
        hint: "Start it with DNS:, IP:, email: or URI:.")
    }
    // These are IA5 strings, and libcrypto would put any bytes into one.
    guard value.utf8.allSatisfy({ (0x21...0x7E).contains($0) }), kind == .resource || !value.contains(",") else {
      throw EnclaveError(
        .invalidArgument, "The name \"\(text.printable)\" is not one name in ASCII.",
        hint: "Give each name on its own, a domain in its xn-- form, and a URI percent-encoded.")
    }
    guard Self.isPlausible(value, as: kind),
      enclave_request_add_name(draft, kind, value)
    else { throw EnclaveError(.invalidArgument, "\"\(value.printable)\" is not a valid \(prefix) name.") }
  }

  private static func isPlausible(_ value: String, as kind: EnclaveNameKind) -> Bool {
    switch kind {
    case .host: value.allSatisfy { $0.isLetter || $0.isNumber || "-_.*".contains($0) }
    // Some programs read a part with a leading zero as octal.
    case .address: value.contains(":") || !value.split(separator: ".").contains { $0.count > 1 && $0.first == "0" }
    case .email: value.cut(at: "@").map { !$0.0.isEmpty && !$0.1.isEmpty } ?? false
    case .resource: value.contains(":")
    }
  }

  private static let subjectHint: String =
    "Write it as /O=Example/CN=name, with a backslash before a slash, a plus or a backslash in a value."

  private static func attributes(of subject: String) throws -> [(text: String, joinsLast: Bool)] {
    var rest = subject.unicodeScalars[...]
    guard rest.popFirst() == "/" else {
      throw EnclaveError(.invalidArgument, "The subject does not start with a slash.", hint: subjectHint)
    }
    var attributes: [(text: String, joinsLast: Bool)] = []
    var current: (text: String, joinsLast: Bool) = ("", false)
    while let scalar = rest.popFirst() {
      if scalar == "/" || scalar == "+" {
        attributes.append(exchange(&current, with: ("", scalar == "+")))
      } else {
        guard let literal = scalar == "\\" ? rest.popFirst() : scalar else {
          throw EnclaveError(.invalidArgument, "The subject ends in a backslash.", hint: subjectHint)
        }
        current.text.unicodeScalars.append(literal)
      }
    }
    return current.text.isEmpty && !current.joinsLast ? attributes : attributes + [current]
  }
}
