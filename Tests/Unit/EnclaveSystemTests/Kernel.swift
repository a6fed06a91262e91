import EnclaveTestSupport
import Foundation
import Testing

/// System calls that Swift has no names for. Each changes the calling thread alone.
enum Kernel {
  #if arch(x86_64)
    private static let numbers = (addKey: 248, keyctl: 250, prctl: 157, setresuid: 117)
  #else
    private static let numbers = (addKey: 217, keyctl: 219, prctl: 167, setresuid: 147)
  #endif
  private static let (session, user) = (-3, -4)
  private static let (join, link, search, read) = (1, 8, 10, 11)

  static var hasKeyrings: Bool { call(numbers.keyctl, read, Int(Int32.max)) == -1 && errno == ENOKEY }

  /// Takes on a user, and keeps the right to change again.
  static func become(_ user: uid_t) -> Bool {
    call(numbers.setresuid, 0, 0, 0) == 0 && call(numbers.setresuid, Int(user), Int(user), 0) == 0
  }

  static func joinEmptySession() -> Bool { call(numbers.keyctl, join) > 0 }

  static func linkUserKeyringToSession() -> Bool { call(numbers.keyctl, link, user, session) == 0 }

  static func canRead(_ key: Int) -> Bool { call(numbers.keyctl, read, key) > 0 }

  static func find(_ name: String) -> Int {
    "user".withCString { type in
      name.withCString { call(numbers.keyctl, search, user, Int(bitPattern: type), Int(bitPattern: $0)) }
    }
  }

  /// Runs `body` on a thread whose keyring calls fail, as they do under a container's seccomp filter.
  static func refusingKeyrings<Value: Sendable>(with code: Int32, _ body: @escaping @Sendable () throws -> Value) throws
    -> Value
  {
    func instruction(_ operation: Int, _ operand: Int, skip: Int = 0) -> Int { operation | skip << 16 | operand << 32 }
    let (load, jumpIfEqual, give) = (0x20, 0x15, 0x06)
    let (noNewPrivileges, setSeccomp, allow, fail) = (38, 22, 0x7fff_0000, 0x5_0000)
    let filter = [
      instruction(load, 0), instruction(jumpIfEqual, numbers.addKey, skip: 2),
      instruction(jumpIfEqual, numbers.keyctl, skip: 1), instruction(give, allow), instruction(give, fail | Int(code)),
    ]
    return try race(1) { _ in
      try #require(call(numbers.prctl, noNewPrivileges, 1) == 0)
      let status = filter.withUnsafeBytes { instructions in
        [filter.count, Int(bitPattern: instructions.baseAddress)].withUnsafeBytes {
          call(numbers.prctl, setSeccomp, 2, Int(bitPattern: $0.baseAddress))
        }
      }
      try #require(status == 0)
      return try body()
    }[0].get()
  }

  private static func call(_ number: Int, _ first: Int, _ second: Int = 0, _ third: Int = 0, _ fourth: Int = 0) -> Int {
    typealias Call = @convention(c) (Int, Int, Int, Int, Int, Int) -> Int
    return unsafeBitCast(dlsym(nil, "syscall"), to: Call.self)(number, first, second, third, fourth, 0)
  }
}
