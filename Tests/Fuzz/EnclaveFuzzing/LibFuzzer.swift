import EnclaveCrypto
import EnclaveSystem
import Glibc

// What libFuzzer calls, on one thread, once Scripts/fuzz has linked it in.

nonisolated(unsafe) private var entries: [FuzzEntry] = []

@_cdecl("LLVMFuzzerInitialize")
package func startFuzzing(_ count: UnsafeRawPointer?, _ words: UnsafeRawPointer?) -> Int32 {
  guard let target = Environment.value("ENCLAVE_FUZZ_TARGET").flatMap(FuzzTarget.init) else {
    for target in FuzzTarget.allCases { print(target.rawValue) }
    exit(0)
  }
  do {
    entries = try target.entries()
    atexit { entries = [] }
    guard let corpus = Environment.value("ENCLAVE_FUZZ_CORPUS") else { return 0 }
    for (index, entry) in entries.enumerated() {
      for (number, seed) in entry.seeds.enumerated() {
        if let refusal = try entry.run(seed) { throw Finding("\(entry.name) refuses seed \(number): \(refusal)") }
        try Files.write([UInt8(index)] + seed, to: "\(corpus)/seed-\(index)-\(number)", mode: 0o600, replacing: true)
      }
    }
    return 0
  } catch {
    fatalError("The seeds cannot be made: \(error)")
  }
}

@_cdecl("LLVMFuzzerTestOneInput")
package func fuzzOnce(_ start: UnsafePointer<UInt8>?, _ count: Int) -> Int32 {
  let input = UnsafeBufferPointer(start: start, count: count)
  guard let first = input.first else { return 0 }
  do { _ = try entries[Int(first) % entries.count].run(Array(input.dropFirst())) } catch { fatalError("\(error)") }
  return 0
}
