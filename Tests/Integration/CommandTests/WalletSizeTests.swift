import EnclaveTestSupport
import EnclaveTesting
import Testing

struct WalletSizeTests {

  /// Most of a debug build's memory is its own code, so this bounds the growth. The `limits` suite bounds the whole.
  @Test func aGibibyteTakesLittleMemoryAndNoMoreOfTheTPM() throws {
    let bench = try Workbench.withWallet()
    func roundTrip(_ size: String) throws -> (commands: [UInt32], kibibytes: [Int]) {
      let bus = try bench.tpm.recordBus { try bench.ok(part("wallet-measured.sh", size)) }
      let peaks = try bench.folder.text("kibibytes").split(separator: "\n").compactMap { Int($0) }
      try #require(peaks.count == 2)
      return (bus.commandCodes, peaks)
    }
    let (small, large) = (try roundTrip("1"), try roundTrip("1G"))
    #expect(!small.commands.isEmpty && large.commands == small.commands)
    // Eight threads share 9 MiB of batches, and two would take 3.
    for (before, after) in zip(small.kibibytes, large.kibibytes) { #expect((5 << 10..<16 << 10) ~= after - before) }
  }

  @Test func standardOutputTakes64MiBAndOnlyOnceAllIsAuthentic() throws {
    let bench = try Workbench.withWallet()
    try bench.ok("truncate -s 64M in; enclave wallet update w in; enclave wallet open w | cmp - in")
    try bench.ok("head -c -1 w > cut; truncate -s +1 in; enclave wallet update w in")
    try bench.refuses("enclave wallet open w", 10, "64 MiB", "-o", "--stream")
    try bench.refuses("cat w | enclave wallet open - -o /dev/stdout", 10, "64 MiB")
    try bench.ok("enclave wallet open w -o out; cmp in out")

    try bench.refuses("enclave wallet open cut > redirected", 1)
    try bench.refuses("enclave wallet open cut -o none", 1)
    try bench.refuses("enclave wallet open cut --stream > streamed", 1)
    #expect(try bench.ok("[ ! -e none ]; stat -c %s redirected streamed") == "0\n\((64 << 20) - (64 << 10))\n")
  }
}
