import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import Glibc
import Testing

/// Each runs in a process of its own, where no other test's descriptors and threads are counted.
@Suite struct ResourceTests {
  @Test func aThousandPromptsTakeOneThreadAndLeaveNothingBehind() async {
    await #expect(processExitsWith: .success) {
      let service = try Service()
      service.script.defaultAnswer = .hold
      let (descriptors, threads) = (try held("fd"), try held("task"))
      let crowd = try Crowd(service.path, count: 1000, sending: Frame.encode(PresenceRequest.approve(approval())))
      try service.settle()
      try #require(service.script.waitForPrompts(1))
      // The allowance is for the crowd's pipes, and for threads that the runtime starts.
      #expect(try (60...72).contains(held("fd") - descriptors))
      #expect(try held("task") - threads <= 3)
      #expect(service.script.prompts.count == 1)
      try crowd.leave()
      #expect(try eventually { try held("fd") - descriptors <= 8 })
      #expect(eventually { service.script.withdrawals == service.script.prompts.count })
    }
  }

  @Test func withNoDescriptorsLeftTheServerWaitsAndThenRecovers() async {
    await #expect(processExitsWith: .success) {
      let service = try Service { $0.logLinesPerMinute = .max }
      var limit = rlimit()
      let files = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
      let approved = try service.connect()
      try approved.approve(approval(reuse: 60))
      try #require(getrlimit(files, &limit) == 0)
      var hoard: [Int32] = []
      limit.rlim_cur = 128
      try #require(setrlimit(files, &limit) == 0)
      while case let spare = dup(STDERR_FILENO), spare >= 0 { hoard.append(spare) }
      // One for the client, and none for the server.
      close(hoard.removeLast())
      let start = BootClock.now
      let waiting = try service.connect()
      try waiting.send(.describe(.presence))

      // A server that spun would make thousands of attempts in the time that it is given for each.
      func attempts() -> Int { service.script.log.count { $0.hasPrefix("paused") } }
      try #require(eventually { attempts() >= 3 })
      #expect(Double(attempts()) <= (BootClock.now - start) / .milliseconds(100) + 2)
      _ = try approved.signature()
      for spare in hoard { close(spare) }
      let reply = try #require(try waiting.reply())
      #expect(reply.denial == nil)
      try waiting.approve(approval())
    }
  }
}

private func held(_ kind: String) throws -> Int { try Files.list("/proc/self/\(kind)").count }
