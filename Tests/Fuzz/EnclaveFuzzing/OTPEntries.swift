import EnclaveCoding
import EnclaveEnrollment

@testable import EnclaveVerifier

/// A YubiKey's OTP, what is inside it, and the CSV that holds its secrets.
struct OTPEntries {
  static let sampleText = "cccccccccccbdefghijklnrtuvcbdefghijklnrtuvcb"
  private let privateID = [UInt8](filler: 1, 6)
  private let key = [UInt8](filler: 2, 16)

  func all() throws -> [FuzzEntry] { [text(), contents(), csv()] }

  private func text() -> FuzzEntry {
    let seeds = [
      Self.sampleText, " \(Self.sampleText.uppercased())\r\n", "https://a.example/#\(Self.sampleText)",
      "jxe.uidchtnbpygkjxe.uidchtnbpygk", "сивуапршолдткегмСИВУАПРШОЛДТКЕГМ", String(repeating: "cbdefghi", count: 4),
    ]
    return FuzzEntry("OTP", seeds: seeds.map(\.octets)) { input in
      let otp = try TypedOTP(parsing: SecretBytes(input))
      if input.allSatisfy({ "cbdefghijklnrtuv \r\n".utf8.contains($0.lowercased) }) {
        try demand("an OTP in modhex is first of all what was typed") {
          input.text.lowercased().octets.contains(otp.readings[0].text.octets)
        }
      }
      try demand("an OTP loses no reading by being written") {
        try otp.readings.allSatisfy(TypedOTP(parsing: SecretBytes(otp.text)).readings.contains)
      }
    }
  }

  /// Each 14 bytes of the input are one touch of the key.
  private func contents() -> FuzzEntry {
    let seed = [1, 2].flatMap { (counter: UInt8) in privateID + [counter] + .init(filler: 0, 7) }
    return FuzzEntry("sealed OTPs", seeds: [seed]) { input in
      var token = StoredToken(
        token: OTPToken(id: "cb", account: "ann", serial: nil, added: SampleAuthority.time),
        secrets: SecretBytes(privateID + key))
      var last = -1
      for end in stride(from: 14, through: min(input.count, 14 * 8), by: 14) {
        let clear = Array(input[end - 14..<end])
        let otp = try TypedOTP(parsing: SecretBytes("cb" + Modhex.encode(SecretBytes(sealing(clear))))).readings[0]
        let position = Int(clear[7] & 0x7F) << 16 | Int(clear[6]) << 8 | Int(clear[11])
        let spent = Result {
          guard let contents = try token.contents(of: otp, under: nil) else { throw StoredToken.invalidOTP }
          try token.spend(contents, of: nil)
        }
        try demand("an OTP is accepted just when it is the token's, and newer than the last") {
          ((try? spent.get()) != nil) == (clear.starts(with: privateID) && position > last)
        }
        try spent.get()
        last = position
      }
    }
  }

  private func sealing(_ clear: [UInt8]) throws -> [UInt8] {
    var crc: UInt16 = 0xFFFF
    for bit in 0..<8 * clear.count {
      let carry = (crc ^ UInt16(clear[bit / 8] >> (bit % 8))) & 1
      crc = (crc >> 1) ^ (carry * 0x8408)
    }
    let block = clear + Fields.bytes(of: ~crc).reversed()
    // The library encrypts only in CFB, where the stream that follows a block of ciphertext is that block, encrypted.
    let zeros = [UInt8](filler: 0, 16)
    let first = try zip(block, BareAES.encryptCFB(zeros, key: SecretBytes(key))).map { $0 ^ $1 }
    return try BareAES.encryptCFB(first + zeros, key: SecretBytes(key)).suffix(16)
  }

  private func csv() -> FuzzEntry {
    let (id, secret) = (privateID.hex, key.hex)
    let files = [
      "1,cccccccccccb,\(id),\(secret),,2024-01-01T00:00:00,\n,cd,\(id),\(secret)\n",
      "sep=;\r\nTitle\r\nAES key;Public ID;Private ID;Serial\r\n# remark\r\n\"\(secret)\";'cb;=\"\(id)\";12\r\n",
      "LOGGING START,3/4/25, 9:00\r\nYubico OTP,3/4/25, 9:00,2,cb,\(id),\(secret),,,0\r\nOATH-HOTP,,1\r\n",
    ]
    return FuzzEntry("token CSV", seeds: files.map(\.octets) + [files[1].wide]) { input in
      func plainly(_ rows: [TokenCSV.Row]) -> String {
        rows.map { "\($0.serial ?? ""),\($0.id),\($0.secrets.octets[..<6].hex),\($0.secrets.octets[6...].hex)\n" }
          .joined()
      }
      let rows = try TokenCSV.rows(in: SecretBytes(input))
      try demand("tokens survive being written") {
        try plainly(TokenCSV.rows(in: SecretBytes(plainly(rows)))) == plainly(rows)
      }
    }
  }
}
