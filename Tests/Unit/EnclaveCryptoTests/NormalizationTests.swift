import EnclaveCrypto
import EnclaveTestSupport
import Testing

// A change in what these pin would change the authValue of a passcode, and strand its keys.
struct NormalizationTests {
  @Test func agreesWithPython() throws {
    let cases = text(try output(of: [python, partPath("nfc_cases.py")])).split(separator: "\n").map {
      $0.split(separator: " ")
    }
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
