import EnclaveSystem
import Glibc
import Testing

struct BlockingPoolTests {
  @Test func aLoopOfShortCallsSharesItsThreads() async throws {
    var threads: Set<[CChar]> = []
    for _ in 0..<1000 {
      let thread = try await BlockingPool.run {
        var path = [CChar](repeating: 0, count: 64)
        #expect(readlink("/proc/thread-self", &path, 63) > 0)
        return path
      }
      threads.insert(thread)
    }
    // Other tests may fill the pool, and any of its threads may take a call.
    #expect(threads.count < 250)
  }
}
