import Testing

@testable import EnclaveVerifier

/// What a registry keeps of the requests that it has forgotten.
struct PrunedSpansTests {
  @Test(arguments: [3600, 480 * 3600] as [Int64])
  func spansCoverEveryRequestAndLeaveAJumpOpen(jump: Int64) {
    let daily = (0..<400).map { Int64($0) * 86_400 }
    let present = 400 * Int64(86_400)
    let ahead = (0..<300).map { present + jump + 3 * Int64($0) }
    let afterwards = (0..<300).map { present + 1000 + 3 * Int64($0) }
    var pruned = PrunedSpans()
    for time in daily + [present] + ahead + afterwards { pruned.add(time, at: time + 400) }

    func isCovered(_ time: Int64) -> Bool { pruned.spans.contains { $0.contains(time) } }
    #expect(pruned.spans.count == PrunedSpans.mostSpans)
    #expect((daily + ahead + afterwards).allSatisfy(isCovered))
    #expect(!(present + 2000..<present + 3600).contains(where: isCovered))
  }
}
