internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// Certificates as makers store and serve them, and as people join them: PEM and DER in any order, with comments and
/// padding between.
///
/// It never searches inside other binary data. A signed archive holds its signer's certificates, and those must not
/// turn into roots.
package struct CertificateFile {
  /// A part that cannot be read.
  package struct Flaw: Sendable {
    /// Counted from 1, among the certificates and flaws.
    let place: Int
    let isPEM: Bool

    package func error(in subject: String) -> EnclaveError {
      EnclaveError(
        .malformedInput, "Certificate \(place) in \(subject) is damaged, or is no certificate.",
        hint: "Fetch it again from its maker, in PEM or DER, or take it out.")
    }
  }

  private static let mostFlaws: Int = 100
  private static let dashes: String = "-----"
  private static let begin: String = "-----BEGIN "
  private static let end: String = "-----END "
  /// TCG_PCCLIENT_STORED_CERT: a tag and a type, then two bytes of length, and on some chips a second tag.
  private static let storedTag: [UInt8] = [0x10, 0x01, 0x00]
  private static let fullCertificateTag: [UInt8] = [0x10, 0x02]

  package private(set) var certificates: [Certificate] = []
  /// The first 100.
  package private(set) var flaws: [Flaw] = []
  private var flawCount: Int = 0

  /// Reads what an NV index holds, which may be nothing of use.
  package init(stored bytes: [UInt8]) { self.init(scanning: InputText(Data(bytes))) }

  /// Reads a file, which may also be all in hex or base64, or the JSON of Intel's service. It has a certificate.
  package init(_ input: Data, describedAs subject: String) throws {
    self.init(scanning: InputText(input))
    guard certificates.isEmpty else { return }
    let json = try? JSONObject(parsing: input)
    // Intel's service escapes the padding of its base64url as if for a URL.
    let served = json?.string("certificate").map { Data($0.prefix { $0 != "%" }.utf8) }
    let readings = (served ?? input).ordinaryReadings.lazy.map(CertificateFile.init(stored:))
    if let decoded = readings.first(where: { !$0.certificates.isEmpty }) {
      self = decoded
      return
    }
    if json == nil, let damaged = flaws.first(where: \.isPEM) { throw damaged.error(in: subject) }
    throw EnclaveError(
      .malformedInput, "There is no certificate in \(subject)\(json == nil ? "" : ", which is some other JSON").",
      hint: "Give X.509 certificates, in PEM or DER.")
  }

  private init(scanning text: InputText) {
    let bytes = [UInt8](text.bytes)
    var offset = 0
    while true {
      offset += bytes[offset...].withUnsafeBytes { enclave_filler_length(EnclaveBytes($0)) }
      guard offset < bytes.count else { return }
      if bytes[offset...].starts(with: Self.begin.utf8) {
        offset = readPEM(text, at: offset)
      } else if bytes[offset...].starts(with: Self.end.utf8) {
        // The rest of a block whose first line is lost.
        add(nil, isPEM: false)
        offset += Self.end.utf8.count
      } else {
        offset = readBinary(bytes[offset...], of: text)
      }
    }
  }

  /// Returns the offset of what follows, as does `readBinary`.
  private mutating func readPEM(_ text: InputText, at offset: Int) -> Int {
    let labelStart = offset + Self.begin.utf8.count
    guard let labelEnd = text.find(Self.dashes, from: labelStart),
      let bodyEnd = text.find(Self.dashes, from: labelEnd.upperBound)?.lowerBound,
      text.bytes.dropFirst(bodyEnd).starts(with: Self.end.utf8)
    else {
      add(nil, isPEM: true)
      return labelStart
    }
    let label = String(decoding: text[labelStart..<labelEnd.lowerBound].bytes, as: UTF8.self)
    if label.hasSuffix("CERTIFICATE") {
      let der = text[labelEnd.upperBound..<bodyEnd].decoded(as: .base64)
      add(der.flatMap { Certificate(startOf: ArraySlice($0)) }, isPEM: true)
    } else if label.contains(where: { !$0.isUppercase && !$0.isNumber && $0 != " " }) || label == "PKCS7" {
      // A damaged first line, or a bundle: either may hide a certificate. Keys and revocation lists do not.
      add(nil, isPEM: false)
    }
    return bodyEnd + Self.end.utf8.count
  }

  private mutating func readBinary(_ bytes: ArraySlice<UInt8>, of text: InputText) -> Int {
    var der = bytes
    if der.starts(with: Self.storedTag) {
      der = der.dropFirst(Self.storedTag.count + 2)
      if der.starts(with: Self.fullCertificateTag) { der = der.dropFirst(Self.fullCertificateTag.count) }
    }
    let certificate = Certificate(startOf: der)
    add(certificate, isPEM: false)
    if let certificate { return der.startIndex + certificate.der.count }
    // One that was cut short claims the bytes of whatever follows it.
    let length = der.withUnsafeBytes { enclave_sequence_length(EnclaveBytes($0)) }
    let end = length > 0 ? der.startIndex + length : der.endIndex
    return text[0..<end].find(Self.begin, from: bytes.startIndex)?.lowerBound ?? end
  }

  private mutating func add(_ certificate: Certificate?, isPEM: Bool) {
    if let certificate { return certificates.append(certificate) }
    flawCount += 1
    if flawCount <= Self.mostFlaws { flaws.append(Flaw(place: certificates.count + flawCount, isPEM: isPEM)) }
  }
}
