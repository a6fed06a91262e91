import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Enrollment and signed requests when all is well, checked by programs that are not ours.
struct FlowTests {

  @Test func anyPayloadUpToTheLimitComesBackAsItWent() throws {
    let bench = try Workbench.enrolling()
    try bench.ok("enrol k alice")
    for size in [0, 1, 16 << 20] {
      try bench.ok("head -c \(size) /dev/urandom > message; sign k | check | cmp - message")
    }
    try bench.refuses("echo >> message; sign k", 10)
  }

  @Test func aResponseOutlivesARebootAndAnotherRequest() throws {
    let bench = try Workbench.made("zero-padded")
    try bench.ok("request k | challenge --account alice > c; enclave key create other; request other")
    try bench.tpm.reboot()
    try bench.refuses("respond other c", 2)
    try bench.ok("respond k c | accept")
  }

  @Test func aKeyWhoseParentWasEvictedEnrols() throws {
    let bench = try Workbench.made("zero-padded")
    let evict = "tpm2_evictcontrol -c 0x81000001"
    try bench.ok("\(evict); request k | challenge --account alice > c; \(evict); respond k c | accept")
    #expect(try bench.tpm.leftovers() == [])
  }
}
