import EnclaveCrypto
import EnclaveSystem
import EnclaveTestSupport
import Foundation
import Testing

/// Each test runs in a process of its own, as a user that does not exist, and so has a keyring to itself.
@Suite(.enabled(if: geteuid() == 0 && Kernel.hasKeyrings, "needs root, and a kernel that allows keyrings"))
struct KeyringTests {
  @Test func worksInAServiceWhoseSessionLacksTheUserKeyring() async {
    await #expect(processExitsWith: .success) {
      try asThrowawayUser { store, runtime in
        try store.put(SecretBytes("old"), as: "a", lifetime: nil)
        #expect(try listed().map { $0[3] } == ["perm"])
        try store.put(SecretBytes("new"), as: "a", lifetime: .seconds(930))
        #expect(try eventually { try listed().map { [$0[3], $0[4]] } == [["15m", "003f0000"]] })
        #expect(try race(1) { _ in try store.get("a")?.value }[0].get() == SecretBytes("new"))
        #expect(try Files.list(runtime.path) == [])
        try store.remove("a")
        #expect(try store.get("a") == nil && Kernel.find("enclave:a") == -1)
        try store.put(SecretBytes("brief"), as: "a", lifetime: .zero)
        #expect(try store.get("a") == nil && Kernel.find("enclave:a") == -1)
      }
    }
  }

  @Test func anotherUserWhoInheritsTheSessionCannotRead() async {
    await #expect(processExitsWith: .success) {
      let (first, second) = (throwawayUser, throwawayUser + 5_000_000)
      let store = VolatileStore(directory: nil)
      // As after a login, the session keyring links the user's.
      try #require(Kernel.become(first) && Kernel.joinEmptySession() && Kernel.linkUserKeyringToSession())
      try store.put(SecretBytes("token"), as: "a", lifetime: .seconds(60))
      let key = Kernel.find("enclave:a")
      #expect(Kernel.canRead(key))
      try #require(Kernel.become(second))
      #expect(!Kernel.canRead(key))
      try #require(Kernel.become(first))
      try store.remove("a")
    }
  }

  @Test func aReplacedValueIsNeverAbsent() async {
    await #expect(processExitsWith: .success) {
      try asThrowawayUser { store, _ in
        try store.put(SecretBytes("token"), as: "a", lifetime: nil)
        let results = race(3) { index in
          try (0..<60).allSatisfy { _ in
            if index == 0 { try store.put(SecretBytes("token"), as: "a", lifetime: nil) }
            return try store.get("a")?.value == SecretBytes("token")
          }
        }
        #expect(try results.map { try $0.get() } == [true, true, true])
      }
    }
  }

  @Test func fallsBackToAFileAndTheNewestValueCounts() async {
    await #expect(processExitsWith: .success) {
      try asThrowawayUser { store, runtime in
        for code in [EPERM, ENOSYS, EDQUOT] {
          try store.put(SecretBytes("stale"), as: "a", lifetime: nil)
          #expect(try !Files.exists(runtime.file("enclave/a.token")))
          let seen = try Kernel.refusingKeyrings(with: code) {
            try store.remove("a")
            try store.put(SecretBytes("fresh"), as: "a", lifetime: nil)
            return try store.get("a")?.value
          }
          #expect(seen == SecretBytes("fresh") && permissions(runtime.file("enclave/a.token")) == 0o600)
          #expect(Kernel.find("enclave:a") > 0)
          #expect(try store.get("a")?.value == SecretBytes("fresh") && Kernel.find("enclave:a") == -1)
        }
        let staleFile = try runtime.read("enclave/a.token")
        try store.put(SecretBytes("newest"), as: "a", lifetime: nil)
        try runtime.write("enclave/a.token", staleFile)
        #expect(try store.get("a")?.value == SecretBytes("newest"))

        try Kernel.refusingKeyrings(with: EPERM) { try store.put(SecretBytes("over"), as: "a", lifetime: .zero) }
        #expect(try store.get("a") == nil && store.get("a") == nil)
      }
    }
  }
}

private var throwawayUser: uid_t { 3_000_000 + uid_t(getpid()) }

private func asThrowawayUser(_ body: (VolatileStore, _ runtime: Scratch) throws -> Void) throws {
  try #require(setuid(throwawayUser) == 0 && Kernel.joinEmptySession())
  let (store, runtime) = (VolatileStore(directory: nil), try Scratch())
  setenv("XDG_RUNTIME_DIR", runtime.path, 1)
  defer { withExtendedLifetime(runtime) { try? store.remove("a") } }
  try body(store, runtime)
}

/// The columns of /proc/keys for the key "a".
private func listed() throws -> [[Substring]] {
  String(decoding: try Files.read("/proc/keys", limit: 1 << 20), as: UTF8.self).split(separator: "\n")
    .filter { $0.contains(" enclave:a:") }.map { $0.split(separator: " ") }
}
