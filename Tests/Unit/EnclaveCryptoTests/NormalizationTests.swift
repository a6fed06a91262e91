import EnclaveCrypto
import EnclaveTestSupport
import Testing

// A change in what these pin would change the authValue of a passcode, and strand its keys.
struct NormalizationTests {
  @Test func agreesWithPython() throws {
    let script = """
      import random, unicodedata as data
      every = [chr(n) for n in range(0x80, 0x30000) if data.category(chr(n)) not in ("Cn", "Cs")]
      marks = [c for c in every if data.combining(c)]
      composed = [c for c in every if data.normalize("NFD", c) != c and not 0xAC40 < ord(c) < 0xD780]
      parts = [data.normalize("NFD", c) for c in composed]
      random.seed(3)
      common = [chr(n) for n in range(0x300, 0x330)]
      pools = [marks, common, common, composed, parts, "aeo\\u1100\\u1161\\u11a8\\uac00\\ufb01\\U0001f511"]
      cases = composed + parts + ["a" + c + "\\u0323" for c in marks]
      cases += ["".join(random.choice(random.choice(pools)) for _ in range(random.randint(1, 12))) for _ in range(3000)]
      cases += ["e\\u0301" * 2000, "a" + "\\u0301\\u0323" * 100, "\\ufeffe\\u0301", "\\0e\\u0301\\0", "\\U0001d160" * 50]
      cases += [a + v + b for v in "\\u0f73\\u0f75\\u0f81\\u0344" for a in ("a", "a\\u0315", "a\\u08d6") for b in ("", "\\u0323", "\\u0309")]
      for case in cases:
          print(case.encode().hex(), data.normalize("NFC", case).encode().hex())
      """
    let cases = text(try output(of: [python, "-c", script])).split(separator: "\n").map { $0.split(separator: " ") }
    #expect(cases.count > 8000)
    let wrong = try cases.filter { try SecretBytes(bytes(String($0[0]))).normalizedToNFC().revealed != $0[1] }
    #expect(wrong.count == 0, "\(wrong.prefix(5))")
  }

  @Test(arguments: ["", "6100620a", "636166e9", "65cc81ff", "65cc81cc", "eda08065cc81", "c0af65cc81"])
  func leavesASCIIAndOtherEncodingsAlone(hex: String) throws {
    #expect(try SecretBytes(bytes(hex)).normalizedToNFC().revealed == hex)
  }

  @Test func leavesItsInputIntact() {
    let typed = SecretBytes("a long cafe\u{301} passcode")
    #expect(typed.normalizedToNFC() == SecretBytes("a long caf\u{e9} passcode"))
    #expect(typed == SecretBytes("a long cafe\u{301} passcode"))
  }
}
