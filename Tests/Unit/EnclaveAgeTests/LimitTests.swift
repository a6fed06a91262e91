import CEnclaveProgram
import EnclaveAge
import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Glibc
import Testing

private let version = "age-encryption.org/v1\n"
private let emptyArmor = "-----BEGIN AGE ENCRYPTED FILE-----\n-----END AGE ENCRYPTED FILE-----"

private func file(of stanzas: [AgeStanza]) throws -> Data {
  var file = Data()
  try AgeWriter(fileKey: AgeWriter.newFileKey(), stanzas: stanzas, armored: false) { file += $0 }.finish()
  return file
}

@Suite struct LimitTests {
  @Test(arguments: [
    (version, "-> a\n\n", "1,000 stanzas"), (version + "-> a ", "b ", "1 MiB"), ("age-encryption.org/", "v", "1 MiB"),
    (version + "-> a\n", String(repeating: "A", count: 64) + "\n", "1 MiB"),
    ("", " \r\n", "starts with more than 16 KiB"),
    (emptyArmor, "\n", "ends with more than 16 KiB"),
  ])
  func endlessInputIsRefusedEarly(start: String, filler: String, words: String) {
    let read = reader(Data((start + String(repeating: filler, count: (4 << 20) / filler.utf8.count)).utf8))
    var taken = 0
    expectError(.inputTooLarge, words) {
      try AgeReader {
        let count = try read($0)
        taken += count
        return count
      }
    }
    #expect(taken <= 5 << 18)
  }

  @Test func theLimitsThemselvesAreAllowed() throws {
    let stanza = AgeStanza(type: "a", arguments: [], body: [])
    let most = try file(of: Array(repeating: stanza, count: 1000))
    #expect(try AgeReader(reader(most)).stanzas.count == 1000)
    let oneMore = Data((version + "-> a\n\n").utf8) + most.dropFirst(version.count)
    expectError(.inputTooLarge, "1,000 stanzas") { try AgeReader(reader(oneMore)) }

    let long = AgeStanza(
      type: String(repeating: "a", count: (1 << 20) - version.count - 5 - 48), arguments: [], body: [])
    var largest = try file(of: [long])
    #expect(largest.count == (1 << 20) + 32)
    #expect(try AgeReader(reader(largest)).stanzas == [long])
    largest.insert(UInt8(ascii: "a"), at: 100)
    expectError(.inputTooLarge, "1 MiB") { try AgeReader(reader(largest)) }
  }

  @Test func noFileIsWrittenThatCannotBeRead() throws {
    let stanza = { AgeStanza(type: $0, arguments: [], body: []) }
    let huge = AgeStanza(type: "a", arguments: [], body: [UInt8](repeating: 0, count: 1 << 20))
    for stanzas in [[], Array(repeating: stanza("a"), count: 1001), [stanza("scrypt"), stanza("a")], [huge]] {
      expectError(.invalidArgument, "An age header takes") { try file(of: stanzas) }
    }
    for type in ["", "a b", "a\n", "é"] { expectError(.invalidArgument, "printable") { try file(of: [stanza(type)]) } }
    let key = try AgeWriter.newFileKey()
    expectError(.invalidArgument, "password is empty") { try ScryptPassphrase(.empty).wrap(key) }
    expectError(.invalidArgument, "from 1 to 22") { try ScryptPassphrase(SecretBytes("a"), workFactor: 23).wrap(key) }
  }

  @Test func aFailedWriterCannotBeFinished() throws {
    expectError(.internalError, "after it has ended or failed") {
      try encrypt(to: [X25519Identity().recipient]) { writer in
        expectError(.inputOutput, "Broken.") {
          try writer.write(allOf: { _ in throw EnclaveError(.inputOutput, "Broken.") })
        }
      }
    }
  }

  @Test func aPayloadWaitsForTheMAC() throws {
    let age = try AgeReader(reader(encrypt(sample(1), to: X25519Identity().recipient)))
    expectError(.verificationFailed, "MAC") { try age.unlock(fileKey: AgeWriter.newFileKey()) }
    expectError(.internalError, "after it is unlocked") {
      try age.readPayload { _ in Issue.record("It was released.") }
    }
  }

  @Test func dataMovesInBatches() throws {
    let (identity, key) = (try X25519Identity(), try AgeWriter.newFileKey())
    var (file, writes) = (Data(), [Int]())
    let writer = try AgeWriter(fileKey: key, stanzas: [identity.recipient.wrap(key)], armored: false) {
      file.append($0.bindMemory(to: UInt8.self))
      writes.append($0.count)
    }
    try writer.write(allOf: reader(sample(2 * batch + 1), piece: 4096))
    try writer.finish()
    #expect(writes.dropFirst() == [batch + 64, batch + 64, 17])

    let age = try AgeReader(reader(file, piece: 4096))
    try age.unlock(fileKey: key)
    var releases: [Int] = []
    try age.readPayload { releases.append($0.count) }
    #expect(releases == [batch, batch, 1])
  }

  @Test func aLackOfMemoryIsNotCalledAWrongPassword() async {
    await #expect(processExitsWith: .success) {
      // The tests are linked with our programs, whose allocator would otherwise end this process.
      enclave_let_large_requests_fail()
      var limit = rlimit(rlim_cur: 2 << 30, rlim_max: 2 << 30)
      try #require(setrlimit(Int32(RLIMIT_DATA.rawValue), &limit) == 0)
      let stanza = AgeStanza(
        type: "scrypt", arguments: [String(repeating: "A", count: 22), "22"], body: Array(sample(32)))
      expectError(.unavailable, "needs 4096 MiB of memory") { try ScryptPassphrase(SecretBytes("a")).unwrap([stanza]) }
    }
  }
}
