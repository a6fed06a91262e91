import EnclaveCrypto
import EnclavePKI
import EnclaveTestSupport
import FoundationEssentials
import Testing

@Suite struct TSS2KeyTests {
  /// A key file's DER, written by `openssl asn1parse`.
  func der(type: String = "2.23.133.10.1.3", _ options: [String] = [], parent: String = "0x81000001") throws -> [UInt8]
  {
    let fields =
      ["OID:\(type)"] + options + ["INT:\(parent)", "FORMAT:HEX,OCT:000101", "FORMAT:HEX,OCT:00020203"]
    let lines = ["asn1=SEQUENCE:key", "[key]"] + fields.enumerated().map { "field\($0)=\($1)" }
    let folder = try Scratch()
    try folder.write(
      "key.cnf",
      (lines + ["[list]", "entry=SEQUENCE:entry", "[entry]", "code=EXP:0,INT:383", ""]).joined(separator: "\n"))
    try output(of: ["openssl", "asn1parse", "-genconf", "key.cnf", "-noout", "-out", "key.der"], in: folder)
    return Array(try folder.read("key.der"))
  }

  func key(emptyAuth: Bool, parent: UInt32 = 0x8100_0001) -> TSS2Key {
    TSS2Key(emptyAuth: emptyAuth, parent: parent, publicArea: [0, 1, 1], privateArea: [0, 2, 2, 3])
  }

  @Test(arguments: [true, false], [0x8100_0001, 0x4000_0001] as [UInt32])
  func weWriteAndReadWhatOpenSSLWrites(emptyAuth: Bool, parent: UInt32) throws {
    let expected = try der(["EXP:0,BOOL:\(emptyAuth)"], parent: "\(parent)")
    #expect(try key(emptyAuth: emptyAuth, parent: parent).der() == expected)
    #expect(try TSS2Key(der: expected) == key(emptyAuth: emptyAuth, parent: parent))
  }

  @Test func otherToolsVariationsAreRead() throws {
    #expect(try TSS2Key(der: der()) == key(emptyAuth: false))
    #expect(try TSS2Key(der: der(["EXP:4,UTF8:my key", "EXP:5,BOOL:true"])) == key(emptyAuth: false))
    #expect(try TSS2Key(der: der(parent: "-0x7effffff")) == key(emptyAuth: false))
    #expect(try TSS2Key(der: der(parent: "0")) == key(emptyAuth: false, parent: 0x4000_0001))
    let trueAsOne = try der(["EXP:0,BOOL:true"]).map { $0 == 0xff ? 1 : $0 }
    #expect(try TSS2Key(der: trueAsOne) == key(emptyAuth: true))
  }

  @Test func eachUnusableKindIsNamed() throws {
    try expectRefusal(saying: "sealed data") { try TSS2Key(der: der(type: "2.23.133.10.1.5")) }
    try expectRefusal(saying: "importable") { try TSS2Key(der: der(type: "2.23.133.10.1.4", ["EXP:2,OCT:seed"])) }
    try expectRefusal(saying: "policy") { try TSS2Key(der: der(["EXP:1,SEQUENCE:list"])) }
    try expectRefusal(saying: "policy") { try TSS2Key(der: der(["EXP:3,SEQUENCE:list"])) }
    try expectRefusal(saying: "unknown type") { try TSS2Key(der: der(type: "1.2.3")) }
    try expectRefusal(saying: "RSA") { try TSS2Key(der: der(["EXP:5,BOOL:true"], parent: "0x40000001")) }
    try expectRefusal(saying: "RSA") { try TSS2Key(der: der(["EXP:5,BOOL:true"], parent: "0")) }
  }

  @Test func damageIsRefused() throws {
    let whole = try der()
    for damaged in try whole.indices.map({ Array(whole[..<$0]) }) + [whole + [0], der(parent: "0x100000000")] {
      try expectRefusal(saying: "is damaged") { try TSS2Key(der: damaged) }
    }
  }
}
