import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

struct TokenAndRequestTests {
  let bench: Workbench

  init() throws { bench = try Workbench(keys: "k") }

  private func part(_ index: Int, of command: String) throws -> String {
    let text = try bench.ok(command).split(separator: ".")[index].replacing("-", with: "+").replacing("_", with: "/")
    let padded = text + String(repeating: "=", count: (4 - text.count % 4) % 4)
    return String(decoding: try #require(Data(base64Encoded: String(padded))), as: UTF8.self)
  }

  @Test func pyJWTAcceptsAThousandTokensFromThePEMAndTheJWK() throws {
    let key = try bench.tpm.enclave.keys.load("k").blocking
    let tokens = try (0..<1000).map { try key.jwt(claims: Data("{\"n\":\($0)}".utf8), expiresIn: .seconds(3600)) }
    try bench.folder.write("tokens", tokens.joined(separator: "\n"))
    let count = try bench.python(
      """
      import jwt
      jwk = jwt.PyJWK.from_json(enclave("key", "public", "k", "--format", "jwk").decode())
      pem = serialization.load_pem_public_key(Path("k.pub").read_bytes())
      tokens = Path("tokens").read_text().split()
      tokens.append(enclave("jwt", "-k", "k", "--expires-in", "1h", input=b'{"n":1000}').decode().strip())
      for n, token in enumerate(tokens):
          assert jwt.get_unverified_header(token) == {"alg": "ES256", "typ": "JWT", "kid": jwk.key_id}
          for key in (pem, jwk.key):
              claims = jwt.decode(token, key, ["ES256"])
              assert claims["n"] == n and claims["exp"] - claims["iat"] == 3600
      print(len(tokens))
      """)
    #expect(count == "1001\n")
  }

  @Test func claimsKeepTheirValuesHoweverTheFileWasSaved() throws {
    let claims =
      #"{"big":123456789012345678901234567890,"f":1.10e+2,"s":"é \u00e9\/\ud83d\ude00","a":[{},[],null,-0],"iat":1,"exp":2}"#
    let spaced = claims.replacing(",\"", with: " ,\r\n\t\"") + "\r\n"
    let files = [Data(claims.utf8), Data(("\u{FEFF}" + spaced).utf8), try #require(spaced.data(using: .utf16))]
    for file in files {
      try bench.folder.write("claims", file)
      #expect(try part(1, of: "enclave jwt -k k claims") == claims)
    }
    let header = try part(0, of: #"enclave jwt -k k claims --header kid='a"b=c' --header 'x5c:=[ "z" ]'"#)
    #expect(header == #"{"kid":"a\"b=c","x5c":["z"],"alg":"ES256","typ":"JWT"}"#)
  }

  @Test func claimsThatAreNoObjectOrRepeatANameAreRefused() throws {
    let refusals = [
      ("", "an object"), ("[]", "an object"), ("\"a\"", "an object"), ("{\"a\":1,\n\"\\u0061\":2}", "\"a\" on line 2"),
      (#"{"a":{"b":1,"b":1}}"#, "repeats"), (#"{"a":1,}"#, "a name"), (#"{"a":01}"#, "a comma"), ("{}{}", "the end"),
      (#"{"exp":null}"#, "not a number"),
      (#"{"a":NaN}"#, "a value"), (#"{"a":"\ud800"}"#, "surrogate"), (#"{"a":"\"#, "escape"),
      ("{\"a\":\"\n\"}", "quote"),
      ("{\"a\":" + String(repeating: "[", count: 5000), "nested"),
      (String(repeating: " ", count: 1 << 20) + "{}", "1 MiB"),
    ]
    for (text, words) in refusals {
      try bench.folder.write("claims", text)
      try bench.refuses("enclave jwt -k k claims", 10, words)
    }
    for flags in ["alg=none", "novalue", "a=1 --header a:=2"] {
      try bench.refuses("enclave jwt -k k --header \(flags) <<< {}", 2, "header")
    }
  }

  @Test func aRequestVerifiesWithItsNamesIntact() throws {
    try bench.ok(
      #"""
      echo sesame > p; enclave key create guarded --require password --password-file p
      enclave csr -k guarded --password-file p --subject '/C=DE/o=Müller \/ 日本\+\\/CN=a=b+OU=x/emailAddress=a@b.example' \
        --san DNS:a.example --san ip:192.0.2.1 --san IP:2001:db8::1 --san email:a@b.example --san 'URI:spiffe://x/a,b' > csr
      openssl req -verify -noout -in csr 2>&1 | grep -q 'verify OK'
      openssl req -pubkey -noout -in csr | cmp - <(enclave key public guarded)
      """#)
    let names = try bench.python(
      """
      from cryptography import x509
      request = x509.load_pem_x509_csr(Path("csr").read_bytes())
      print(*(sorted(attribute.value for attribute in part) for part in request.subject.rdns))
      print(*(name.value for name in request.extensions[0].value))
      # Half of all signatures end in a zero bit, which a careless BIT STRING loses.
      for _ in range(12):
          bare = x509.load_pem_x509_csr(enclave("csr", "-k", "k", "--subject", "/", "--san", "DNS:a"))
          assert bare.is_signature_valid and bare.extensions[0].critical
      """)
    #expect(
      names == #"""
        ['DE'] ['Müller / 日本+\\'] ['a=b', 'x'] ['a@b.example']
        a.example 192.0.2.1 2001:db8::1 a@b.example spiffe://x/a,b

        """#)
  }

  @Test func badNamesAreRefusedBeforeTheTPMIsAsked() throws {
    bench.tpm.kill()
    for (flags, words) in [
      ("CN=a", "a slash"), ("/", "names nobody"), ("/CN=a/b", "TYPE=VALUE"), ("/ZZ=a", "no attribute"),
      ("/C=Germany", "2 letters"),
      ("/CN=a --san a.example", "DNS:"), ("/CN=a --san DNS:é.example", "xn--"),
      ("/CN=a --san DNS:a,DNS:b", "on its own"),
      ("/CN=a --san IP:1.2.3", "not a valid"), ("/CN=a --san email:nobody", "not a valid"),
      ("/CN=a --san IP:010.1.1.1", "not a valid"), ("/CN=a --san DNS:https://a", "not a valid"),
    ] {
      try bench.refuses("enclave csr -k k --subject \(flags)", 2, words)
    }
  }
}
