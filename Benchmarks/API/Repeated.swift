import FoundationEssentials
import TPMEnclave

struct Failure: Error, CustomStringConvertible {
  let description: String

  init(_ description: String) { self.description = description }
}

/// The seconds that `count` calls take. Their results are checked once the clock has stopped.
func measure<Value>(_ count: Int, _ call: (Int) async throws -> Value, isRight: (Int, Value) -> Bool) async throws
  -> Double
{
  var results: [Value] = []
  results.reserveCapacity(count)
  let start = ContinuousClock.now
  for number in 0..<count { results.append(try await call(number)) }
  let seconds = (ContinuousClock.now - start) / .seconds(1)
  guard results.enumerated().allSatisfy({ isRight($0.offset, $0.element) }) else { throw Failure("A result is wrong.") }
  return seconds
}

/// One operation of the public API, many times over in one process.
struct Repeated {
  let keyName: String
  let count: Int

  func seconds(_ operation: String) async throws -> Double {
    let key = try Enclave.open().keys.load(keyName)
    let context = AuthenticationContext(credentials: .fixed(passcode: SecretBytes("bench passcode")))
    let messages = (0..<count).map { Data("Pay \($0) to account 42".utf8) }
    func fits(_ number: Int, _ signature: P256Signature) -> Bool {
      key.publicKey.isValidSignature(signature, for: messages[number])
    }
    switch operation {
    case "sign":
      return try await measure(count, { try await key.signature(for: messages[$0], context: context) }, isRight: fits)
    case "sign-loaded":
      return try await key.whileLoaded { key in
        try await measure(count, { try await key.signature(for: messages[$0]) }, isRight: fits)
      }
    case "sign-blocking":
      return try await measure(
        count, { try key.blocking.signature(for: messages[$0], context: context) }, isRight: fits)
    case "decrypt":
      let sealed = try messages.map { try key.publicKey.encrypt($0) }
      return try await measure(count) {
        try await key.decrypt(sealed[$0], context: context)
      } isRight: {
        $1 == messages[$0]
      }
    default: throw Failure("There is no operation called '\(operation)'.")
    }
  }
}
