import EnclaveTestSupport
import EnclaveTesting
import Testing

struct WalletSizeTests {

  @Test func aGibibyteTakesLittleMemoryAndNoMoreOfTheTPM() throws {
    let bench = try Workbench.withWallet()
    func roundTrip(_ size: String) throws -> [UInt32] {
      try bench.tpm.recordBus {
        try bench.ok(part("wallet-measured.sh", size))
      }.commandCodes
    }
    let small = try roundTrip("1")
    #expect(try !small.isEmpty && roundTrip("1G") == small)
    let peaks = try bench.folder.text("kibibytes").split(separator: "\n").compactMap { Int($0) }
    #expect(peaks.count == 4 && peaks.allSatisfy { $0 < 32 << 10 }, "\(peaks)")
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
