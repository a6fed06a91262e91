import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite struct PublicKeyFormTests {
  static let makeCertificate = "openssl req -x509 -new -key private -subj /CN=test"

  let exported: ExportedKey
  var key: P256PublicKey { exported.key.publicKey }

  init() throws { exported = try ExportedKey() }

  @Test func aKeyIsCodedAsItsDERInBase64() throws {
    let expected = try exported.shell("openssl pkey -in private -pubout -outform DER | base64 -w0")
    let coded = try JSONEncoder().encode([key])
    #expect(try JSONDecoder().decode([String].self, from: coded).map { Array($0.utf8) } == [Array(expected)])
    #expect(try JSONDecoder().decode([P256PublicKey].self, from: coded) == [key])
    #expect(throws: DecodingError.self) {
      try JSONDecoder().decode([P256PublicKey].self, from: Data(#"["AAAA"]"#.utf8))
    }
  }

  @Test(arguments: [
    "cat der", "cat x963", "cat raw", "cat compressed", makeCertificate + " -outform DER",
    "openssl ec -in private -pubout -outform DER -conv_form compressed",
    "openssl ec -in private -pubout -outform DER -param_enc explicit",
  ])
  func binaryFormsReadTheSame(script: String) throws {
    for form in try variations(ofBinary: exported.shell(script)) { #expect(try P256PublicKey(parsing: form) == key) }
  }

  @Test(arguments: [
    "cat pem", "cat jwk", "cat jwks", "cat ssh", makeCertificate, makeCertificate + " -text",
    "openssl pkey -in private -pubout -text",
    "openssl ecparam -name prime256v1; cat pem",
    "tr '\\n' ' ' < pem",
    "tr -d '\\n' < pem",
    "sed 's/^/    /' pem",
    "echo '['; cat jwk; echo ']'",
    "ssh-keygen -i -m PKCS8 -f pem",
    "echo '# ssh-rsa AAAAB3 retired'; echo \"restrict,command=\\\"ssh-add -l\\\" $(cat ssh) Zoë's laptop\"",
    "echo \"host.example $(cat ssh)\"",
    "echo \"$(cat ssh) comment\" | fold -w 50",
    "ssh-keygen -qt ed25519 -N '' -f ca; cp ssh id.pub; ssh-keygen -qs ca -I test id.pub; cat id-cert.pub",
  ])
  func textFormsReadTheSame(script: String) throws {
    for form in try variations(ofText: text(exported.shell(script))) {
      #expect(try P256PublicKey(parsing: form) == key)
    }
  }

  @Test func openSSLsHexDumpIsRead() throws {
    #expect(try P256PublicKey(parsing: exported.shell("openssl pkey -pubin -in pem -text -noout | grep '^ '")) == key)
  }

  @Test func weWriteWhatPycaWrites() throws {
    #expect(try key.pemRepresentation + "\n" == text(exported["pem"]))
    #expect(try key.derRepresentation == exported["der"])
    #expect(try key.x963Representation == exported["x963"])
    #expect(try key.rawRepresentation == exported["raw"])
    #expect(try key.compressedRepresentation == exported["compressed"])
    #expect(try key.openSSHRepresentation == text(exported["ssh"]))
    let members = { try JSONDecoder().decode([String: String].self, from: $0).filter { $0.key != "kid" } }
    #expect(try members(Data(key.jwkRepresentation.utf8)) == members(exported["jwk"]))
  }

  @Test func eachInitialiserReadsItsOwnFormOnly() throws {
    #expect(try P256PublicKey(pemRepresentation: text(exported["pem"])) == key)
    #expect(try P256PublicKey(derRepresentation: exported["der"]) == key)
    #expect(try P256PublicKey(x963Representation: exported["x963"]) == key)
    #expect(try P256PublicKey(rawRepresentation: exported["raw"]) == key)
    #expect(try P256PublicKey(compressedRepresentation: exported["compressed"]) == key)
    try expectRefusal(saying: "65 bytes, not 64") { try P256PublicKey(x963Representation: exported["raw"]) }
    try expectRefusal(saying: "64 bytes, not 65") { try P256PublicKey(rawRepresentation: exported["x963"]) }
    try expectRefusal(saying: "33 bytes, not 65") { try P256PublicKey(compressedRepresentation: exported["x963"]) }
    try expectRefusal(saying: "well-formed DER") { try P256PublicKey(derRepresentation: exported["der"] + [0]) }
    try expectRefusal(saying: "well-formed PEM") { try P256PublicKey(pemRepresentation: text(exported["ssh"])) }
    try expectRefusal(saying: "\"CERTIFICATE\"") {
      try P256PublicKey(pemRepresentation: text(exported.shell(Self.makeCertificate)))
    }
  }
}
