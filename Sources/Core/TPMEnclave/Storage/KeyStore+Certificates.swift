import EnclaveCoding
import EnclaveCrypto
import EnclavePKI
import EnclaveSystem
import FoundationEssentials

// A key's chain is PEM after one line that gives the version, so servers can read the file as it is.
extension KeyStore {
  private static let chainHeading: String = "# enclave certificate chain, version "
  private static let chainVersion: UInt = 1
  private static let longestChain: Int = 16
  private static let longestCertificate: Int = 32 << 10

  /// Stores the certificates in `input` beside a key, in place of any others, and returns them with the key's own first.
  @discardableResult
  package func setCertificates(of name: String, from input: Data, describedAs subject: String) throws -> [Certificate] {
    try enclave.requireOwnHome()
    let key = try load(name)
    let file = try CertificateFile(input, describedAs: subject)
    if let flaw = file.flaws.first { throw flaw.error(in: subject) }
    var seen: Set<[UInt8]> = []
    var chain = file.certificates.filter { seen.insert($0.der).inserted }
    guard chain.count <= Self.longestChain, chain.allSatisfy({ $0.der.count <= Self.longestCertificate }) else {
      throw EnclaveError(
        .inputTooLarge, "A chain has up to \(Self.longestChain) certificates, of up to 32 KiB each.",
        hint: "Give the key's certificate and its issuers, and not a bundle of roots.")
    }
    guard let own = chain.firstIndex(where: key.isCertified) else {
      throw EnclaveError(
        .verificationFailed, "No certificate in \(subject) is for \(key.label), so nothing was stored.",
        hint: "Use the certificate that was issued for this key's request.")
    }
    chain.insert(chain.remove(at: own), at: 0)
    let path = enclave.paths.certificates(ofKey: name)
    // A damaged chain may be replaced, but not a later release's.
    do { _ = try Self.readChain(at: path) } catch let error as EnclaveError where error.code != .newerFormat {}
    let text = "\(Self.chainHeading)\(Self.chainVersion)\n" + chain.map(\.pem).joined()
    try Files.write(Array(text.utf8), to: path, mode: 0o600, replacing: true)
    return chain
  }

  /// The chain of a stored key, its own certificate first. It is empty if none was stored for this very key.
  package func certificates(of key: EnclaveKey) throws -> [Certificate] {
    guard let name = key.name else { return [] }
    if let agent = enclave.agent { return try agent.certificates(ofKey: name) }
    let chain = try Self.readChain(at: enclave.paths.certificates(ofKey: name))
    return chain.first.map(key.isCertified) == true ? chain : []
  }

  private static func readChain(at path: String) throws -> [Certificate] {
    guard try Files.exists(path) else { return [] }
    return try RecordFormat.reading("The chain \(path.printable)", remedy: "Store the key's certificates again.") {
      let content = try Files.readStored(path, limit: maximumFileLength)
      let digits = content.dropFirst(chainHeading.utf8.count).prefix { !$0.isWhiteSpace }
      guard content.starts(with: chainHeading.utf8), let version = UInt(String(decoding: digits, as: UTF8.self)) else {
        throw EnclaveError(.malformedInput, "Its first line does not give its version.")
      }
      try requireKnown(version: version, upTo: chainVersion)
      return try Certificate.all(in: content, describedAs: "it")
    }
  }
}

extension EnclaveKey {
  fileprivate func isCertified(by certificate: Certificate) -> Bool { certificate.key == .p256(publicKey) }
}
