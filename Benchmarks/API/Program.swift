import EnclaveCrypto
import EnclavePostgreSQL
import EnclaveTesting
import EnclaveVault
import EnclaveVerifier
import FoundationEssentials
import Glibc
import TPMEnclave

/// The parts of Scripts/bench that need the library. It is given its TPM and home through the environment.
@main struct Program {
  static func main() async {
    do { try await run(Array(CommandLine.arguments.dropFirst())) } catch {
      let line = "enclave-benchmark: \(error)\n"
      _ = write(STDERR_FILENO, line, line.utf8.count)
      exit(1)
    }
  }

  private static func run(_ words: [String]) async throws {
    let environment = ProcessInfo.processInfo.environment
    guard environment["ENCLAVE_TPM"]?.hasPrefix("swtpm:") == true, environment["ENCLAVE_HOME"] != nil else {
      throw Failure("Run this through Scripts/bench, which gives it a software TPM.")
    }
    switch (words.first, words.count, words.last.flatMap { Int($0) }) {
    case ("presence", 2, _): try servePresence(at: words[1])
    case ("repeat", 4, let count?): print(try await Repeated(keyName: words[2], count: count).seconds(words[1]))
    case ("items", 2, let count?): try queryItem(times: count)
    case ("notes", 3, let count?): try addNotes(count, to: words[1])
    case ("requests", 3, let count?): for request in try signRequests(count, for: words[1]) { print(request) }
    case ("check", 4, let count?): print(try await secondsToCheck(count, registry: words[1], audience: words[2]))
    case ("check-together", 4, let count?):
      print(try await secondsToCheckTogether(count, registry: words[1], audience: words[2]))
    default: throw Failure("These arguments name no job.")
    }
  }

  /// Approves every prompt until standard input ends. A `SoftwareTPM` would bring a second TPM, which logs its bus.
  private static func servePresence(at socket: String) throws {
    let presence = try ScriptedPresence(socket: socket, key: SoftwareP256Key())
    while readLine() != nil {}
    presence.stop()
  }

  /// The vault must be unlocked.
  private static func addNotes(_ count: Int, to folder: String) throws {
    let vault = Vault(path: folder, enclave: try Enclave.open())
    for number in 0..<count { _ = try vault.blocking.put(Data("Note \(number)".utf8), as: "filler-\(number)") }
  }

  /// Each request's payload is its number.
  private static func signRequests(_ count: Int, for audience: String) throws -> [String] {
    try Enclave.open().keys.load("bench").blocking.whileLoaded { key in
      try (0..<count).map {
        let request = try key.signedRequest(Data("\($0)".utf8), audience: audience)
        return String(decoding: request.filter { $0 != 0x0A }, as: UTF8.self)
      }
    }
  }

  private static func verifier(_ registry: String) throws -> Verifier {
    if registry.hasPrefix("postgresql://") { return Verifier(storage: try PostgreSQLRegistry(url: registry)) }
    return Verifier(storage: try SQLiteRegistry(path: registry))
  }

  /// In 32 tasks, each of which checks its share one after another.
  private static func secondsToCheckTogether(_ count: Int, registry: String, audience: String) async throws -> Double {
    let (verifier, requests) = (try verifier(registry), try signRequests(count, for: audience).map { Data($0.utf8) })
    let start = ContinuousClock.now
    try await withThrowingDiscardingTaskGroup { group in
      for first in 0..<32 {
        group.addTask {
          for number in stride(from: first, to: count, by: 32) {
            let payload = try await verifier.check(requests[number], audience: audience).payload
            guard payload == Data("\(number)".utf8) else { throw Failure("A result is wrong.") }
          }
        }
      }
    }
    return (ContinuousClock.now - start) / .seconds(1)
  }

  private static func secondsToCheck(_ count: Int, registry: String, audience: String) async throws -> Double {
    let verifier = try verifier(registry)
    let requests = try signRequests(count, for: audience).map { Data($0.utf8) }
    return try await measure(count) {
      try await verifier.check(requests[$0], audience: audience)
    } isRight: {
      $1.payload == Data("\($0)".utf8)
    }
  }
}
