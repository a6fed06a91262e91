import EnclaveCrypto
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

let peerFolder = repositoryRoot + "/Tests/Integration/AccessControlTests/peer"

/// The TPM's response codes (TPM 2.0 Library, part 2, 6.6.3), with the session or parameter that they blame.
enum Refusal: String {
  case authType = "124"
  case authUnavailable = "12f"
  case nvAuthorization = "149"
  case nvUninitialized = "14a"
  case noSuchHandle = "18b"
  case value = "1c4"
  case ticket = "5e0"
  case attributes = "2c2"
  case countedWrongSecret = "98e"
  case policyFailed = "99d"
  case wrongSecret = "9a2"
  case policyCommandCode = "9a4"
}

enum Outcome: Equatable {
  case done
  case refused(String, Refusal)
  case unforeseen(String)
}

/// Someone who drives a test's TPM without the library. The steps are the methods in peer/direct_tpm.py.
final class Peer {
  private let program: RunningProgram

  init(_ tpm: SoftwareTPM) throws {
    program = try RunningProgram(
      [python, "-B", peerFolder + "/direct_tpm.py", tpm.tcti], environment: ["TSS2_LOG": "all+none"])
    // swtpm's three tries are fewer than a test's wrong guesses.
    _ = try result(of: ["allow_tries 64"])
  }

  func callAsFunction(_ steps: [String]) throws -> Outcome {
    let words = try answer(to: steps)
    if words[0] == "ok" { return .done }
    return Refusal(rawValue: words[1]).map { .refused(words[0], $0) } ?? .unforeseen(words.joined(separator: " "))
  }

  /// Loads a key, and runs `steps` and then `command` on it.
  func callAsFunction(_ command: String, with key: KeyBlob, after steps: [String] = []) throws -> Outcome {
    try self([load(key)] + steps + [command])
  }

  func load(_ key: KeyBlob) -> String { "load \((key.publicArea.bytes + key.privateArea).hex)" }

  /// What the last of `steps` gives. All must succeed.
  func result(of steps: [String]) throws -> [UInt8] {
    let words = try answer(to: steps)
    try #require(words[0] == "ok", "\(words)")
    return try #require([UInt8](hex: words.dropFirst().joined()))
  }

  func key(from steps: [String]) throws -> KeyBlob {
    let bytes = try result(of: steps)
    let length = 2 + Int(bytes[0]) << 8 + Int(bytes[1])
    return try KeyBlob(publicArea: PublicArea(bytes: Array(bytes[..<length])), privateArea: Array(bytes[length...]))
  }

  func failedTries() throws -> Int { Int(try result(of: ["failed_tries"])[0]) }

  private func answer(to steps: [String]) throws -> [String] {
    try program.send(Data((steps.joined(separator: "; ") + "\n").utf8))
    guard let line = try program.readLine() else {
      throw EnclaveError(.internalError, "The peer ended.", hint: try program.finish().errors)
    }
    return line.split(separator: " ").map(String.init)
  }
}

/// What the peer knows, and from that the steps by which it tries a policy.
struct Knowledge {
  var authValues: [UInt32: SecretBytes] = [:]
  /// The authValue of the key or index that is being authorized.
  var own = SecretBytes.empty
  var signer = Fixed.serviceScalar

  func knowing(_ authValue: SecretBytes, of index: NVArea) -> Knowledge {
    var changed = self
    changed.authValues[index.handle] = authValue
    return changed
  }

  func with(own: SecretBytes) -> Knowledge { Knowledge(authValues: authValues, own: own, signer: signer) }

  func steps(_ path: [PolicyStep]) -> [String] { ["policy"] + path.flatMap(words) }

  func steps(_ policy: Policy?, branch: Int = 0) throws -> [String] { steps(try #require(policy).paths[branch]) }

  private func words(_ step: PolicyStep) -> [String] {
    switch step {
    case .prove(let index): ["secret", "nv"].map { "\($0) \(index.word) \((authValues[index.handle] ?? .empty).word)" }
    case .signed(_, let reference): ["signed \(signer.hex) -\(reference.hex)"]
    case .pcrs(let values): ["pcrs - \(values.indices.map { UInt8($0) }.hex)"]
    case .authValue: ["password \(own.word)"]
    case .command(let code): ["command \(code.rawValue.word)"]
    case .unwritten: ["unwritten"]
    // The scenarios of boots drive these with tpm2-tools. Here the peer refuses the word.
    case .authorize, .authorizeNV: ["boot"]
    case .or(let branches): ["any " + branches.map(\.hex).joined(separator: " ")]
    }
  }
}

extension SecretBytes {
  var word: String { isEmpty ? "-" : withUnsafeBytes { Array($0).hex } }
}

extension UInt32 {
  var word: String { Swift.withUnsafeBytes(of: bigEndian) { Array($0).hex } }
}

extension NVArea {
  var word: String { handle.word }
}
