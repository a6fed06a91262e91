import EnclaveCoding
import EnclaveCrypto
import Testing

struct RecordFormatTests {
  let first = RecordFormat(version: 1)
  let third = RecordFormat(version: 1, laterFields: [7: 2, 8: 3])

  func fields(_ tags: [UInt8]) -> Fields {
    var fields = Fields()
    for tag in tags { fields.put(tag, [tag]) }
    return fields
  }

  @Test(arguments: [([1], 1), ([1, 7], 2), ([8], 3), ([1, 7, 8], 3)] as [([UInt8], UInt8)])
  func theLowestVersionThatFitsIsWrittenAndFound(tags: [UInt8], version: UInt8) throws {
    let found = try third.decode(third.encode(fields(tags)))
    #expect(found.version == version)
    #expect(try found.fields.encoded() == fields(tags).encoded())
  }

  @Test func anOlderReleaseReadsWhatNeedsNothingNewer() throws {
    #expect(try third.encode(fields([1])) == first.encode(fields([1])))
    let error = #expect(throws: EnclaveError.self) { try first.decode(third.encode(fields([1, 7]))) }
    #expect(error?.code == .newerFormat)
  }

  @Test func aFieldFromAfterTheRecordsVersionIsDamage() {
    let error = #expect(throws: EnclaveError.self) { try third.decode(first.encode(fields([7]))) }
    #expect(error?.code == .malformedInput)
  }
}
