import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

struct TokenAndRequestTests {
  let bench: Workbench

  init() throws { bench = try Workbench(keys: "k") }

  private func segment(_ index: Int, of command: String) throws -> String {
    let text = try bench.ok(command).split(separator: ".")[index].replacing("-", with: "+").replacing("_", with: "/")
    let padded = text + String(repeating: "=", count: (4 - text.count % 4) % 4)
    return String(decoding: try #require(Data(base64Encoded: String(padded))), as: UTF8.self)
  }

  @Test func pyJWTAcceptsAThousandTokensFromThePEMAndTheJWK() throws {
    let key = try bench.tpm.enclave.keys.load("k").blocking
    let tokens = try (0..<1000).map { try key.jwt(claims: Data("{\"n\":\($0)}".utf8), expiresIn: .seconds(3600)) }
    try bench.folder.write("tokens", tokens.joined(separator: "\n"))
    let count = try bench.ok(part("verify_tokens.py"))
    #expect(count == "1001\n")
  }

  @Test func claimsKeepTheirValuesHoweverTheFileWasSaved() throws {
    let claims =
      #"{"big":123456789012345678901234567890,"f":1.10e+2,"s":"é \u00e9\/\ud83d\ude00","a":[{},[],null,-0],"iat":1,"exp":2}"#
    let spaced = claims.replacing(",\"", with: " ,\r\n\t\"") + "\r\n"
    let files = [Data(claims.utf8), Data(("\u{FEFF}" + spaced).utf8), try #require(spaced.data(using: .utf16))]
    for file in files {
      try bench.folder.write("claims", file)
      #expect(try segment(1, of: "enclave jwt -k k claims") == claims)
    }
    let header = try segment(0, of: #"enclave jwt -k k claims --header kid='a"b=c' --header 'x5c:=[ "z" ]'"#)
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
