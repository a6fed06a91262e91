import EnclavePKI
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

@Suite(.managedTPM) struct AdoptionTests {
  let tpm: SoftwareTPM
  let scratch: Scratch
  var keys: KeyStore.Blocking { tpm.enclave.keys.blocking }

  init() throws { (tpm, scratch) = (try SoftwareTPM.current, try Scratch()) }

  private func madeByOpenSSL(_ options: String = "", algorithm: String = "EC -pkeyopt group:P-256") throws -> Data {
    try tpm.tools(in: scratch, "openssl genpkey -provider tpm2 -algorithm \(algorithm) \(options) -out k.pem")
    return try scratch.read("k.pem")
  }

  private func madeByTools(_ command: String, parent: UInt32 = 0x8100_0005, emptyAuth: Bool = true) throws -> Data {
    try tpm.persistPrimary("-G ecc", at: "0x81000005")
    try tpm.tools(in: scratch, "openssl ecparam -name prime256v1 -genkey -noout -out soft.pem")
    try tpm.tools(in: scratch, "\(command) -Q -C 0x81000005 -u pub -r priv")
    let (publicArea, privateArea) = (try Array(scratch.read("pub")), try Array(scratch.read("priv")))
    return Data(
      try TSS2Key(emptyAuth: emptyAuth, parent: parent, publicArea: publicArea, privateArea: privateArea).der())
  }

  @Test(arguments: [false, true]) func aKeyOfTPM2OpenSSLWorksHereAndStillThere(besideRSAParent: Bool) throws {
    if besideRSAParent { try tpm.persistPrimary("-G rsa \(ParentTests.suitable)") }
    let key = try keys.adopt("theirs", keyFile: madeByOpenSSL())
    #expect(key.wasGeneratedInTPM && key.isAdopted && !key.needsPassword)
    try expectWorks(tpm.enclave.keys.load("theirs"))
    let sent = try tpm.recordBus { _ = try key.blocking.signature(for: payload) }.commands
    onBareBus { #expect(sent.count == 3) }
    let path = try tpm.enclave.keys.path(of: "theirs")
    let theirView = try tpm.tools("openssl pkey -provider tpm2 -provider default -in \(path) -pubout")
    #expect(try P256PublicKey(pemRepresentation: theirView) == key.publicKey)
  }

  @Test func aPasswordIsCheckedByTheTPMAndStaysOffTheBus() throws {
    let file = try madeByOpenSSL("-pkeyopt user-auth:open-sesame")
    expectError(.authenticationFailed, "is wrong") { try keys.adopt("k", keyFile: file, context: password("guess")) }
    #expect(try tpm.enclave.keys.list().isEmpty)
    let key = try keys.adopt("k", keyFile: file)
    expectError(.authenticationRequired, cause: .maybeNoPassword) { try key.blocking.signature(for: payload) }
    let bus = try tpm.recordBus { try expectWorks(tpm.enclave.keys.load("k"), context: password("open-sesame")) }
    #expect(!bus.contains(Data("open-sesame".utf8)))
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test func aPasswordTooLongForTheTPMIsHashedAsItsToolDoes() throws {
    let long = String(repeating: "long", count: 12)
    try expectWorks(
      keys.adopt("k", keyFile: madeByOpenSSL("-pkeyopt user-auth:\(long)"), context: password(long)),
      context: password(long))
  }

  @Test func aFileThatHidesItsPasswordIsCaught() throws {
    let file = try madeByTools("tpm2_create -G ecc -p hidden")
    expectError(.authenticationFailed, "says that it has none") { try keys.adopt("k", keyFile: file) }
    try expectWorks(keys.adopt("k", keyFile: file, context: password("hidden")), context: password("hidden"))
  }

  @Test(arguments: ["sha256", "sha384"]) func aKeyWithAFixedSchemeSigns(hash: String) throws {
    let key = try keys.adopt("k", keyFile: madeByTools("tpm2_create -G ecc256:ecdsa-\(hash)"))
    #expect(key.usage == .sign)
    #expect(key.publicKey.isValidSignature(try key.blocking.signature(for: payload), for: payload))
  }

  @Test func aFileThatClaimsAPasswordIsAskedWhereThatIsFree() throws {
    let attributes = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|sign|decrypt|noda"
    try expectWorks(keys.adopt("k", keyFile: madeByTools("tpm2_create -G ecc -a '\(attributes)'", emptyAuth: false)))
  }

  @Test func anImportedKeySaysSo() throws {
    let key = try keys.adopt("k", keyFile: madeByTools("tpm2_import -G ecc -i soft.pem"))
    #expect(!key.wasGeneratedInTPM)
    try expectWorks(key)
  }

  @Test func ourOwnDataRepresentationCanBeGivenAName() throws {
    let saved = try tpm.enclave.blocking.createKey().dataRepresentation
    #expect(try keys.adopt("k", keyFile: saved).dataRepresentation == saved)
  }

  @Test func aDataRepresentationOpensAsAVariableHoldsIt() throws {
    let saved = try tpm.enclave.blocking.createKey().dataRepresentation
    let text = String(decoding: saved, as: UTF8.self)
    let forms =
      ["\\n", "\\r\\n", " ", "", "\r\n    "].map { text.replacing("\n", with: $0) } + [saved.base64EncodedString()]
    for form in forms + forms.map({ "\"\($0)\"\n" }) {
      #expect(try tpm.enclave.key(dataRepresentation: Data(form.utf8)).dataRepresentation == saved)
    }
    expectError(.malformedInput, "backslash") {
      try tpm.enclave.key(dataRepresentation: Data(text.replacing("\n", with: "n").utf8))
    }
  }

  @Test func anotherTPMsKeyIsRefusedAndChangesNothing() throws {
    let (file, other) = (try madeByOpenSSL(), try SoftwareTPM.managed())
    expectError(.wrongTPM, "another TPM") { try other.enclave.keys.blocking.adopt("k", keyFile: file) }
    #expect(try other.handles("persistent").isEmpty)
    #expect(try other.enclave.keys.list().isEmpty)
  }

  @Test func whatIsNoP256KeyInATPMIsRefusedByName() throws {
    let refusals = try [
      (madeByOpenSSL(algorithm: "RSA"), "an RSA key"),
      (madeByOpenSSL(algorithm: "EC -pkeyopt group:P-384"), "another curve"),
      (madeByTools("tpm2_create -G ecc", parent: 0x4000_000B), "neither the owner hierarchy"),
      (scratch.read("soft.pem"), "A software key has to be wrapped"),
      (madeByOpenSSL() + madeByOpenSSL(), "more than one"),
    ]
    for (file, words) in refusals { expectError(.malformedInput, words) { try keys.adopt("k", keyFile: file) } }
  }

  @Test func aKeyWithAnotherToolsPolicyIsRefused() throws {
    let file = try madeByTools("tpm2_create -G ecc -a 'fixedtpm|fixedparent|sensitivedataorigin|sign'")
    expectError(.malformedInput, "another tool's policy") { try keys.adopt("k", keyFile: file) }
  }
}
