import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveVerifier

extension Parameter {
  static let registry: Parameter = .flag(
    "--db", value: "DB", "The registry, a SQLite file that only its owner may read.", completion: .file)

  static func account(_ help: String) -> Parameter { .flag("--account", value: "ACCOUNT", help) }
}

extension Arguments {
  /// A mistyped path must not pass for a registry that refuses everyone.
  func verifier(mayBeNew: Bool = false) throws -> Verifier {
    let path = try value(of: .registry)
    guard try mayBeNew || Files.exists(path) else {
      throw EnclaveError(
        .notFound, "There is no registry at \(path.printable).",
        hint: "Check --db. 'verifier add-token' and 'verifier challenge --account' make one.")
    }
    if let output = self[.output], Files.isSamePlace(output, path) {
      throw self.path.usageError("-o names the registry itself.")
    }
    return Verifier(storage: try SQLiteRegistry(path: path, timeout: duration(.timeout) ?? .seconds(30)))
  }
}

/// Blocks the main thread on a verifier's work, which is `async` so that a server's own database can be.
func waitFor<Value: Sendable>(_ work: @escaping @Sendable () async throws -> Value) throws -> Value {
  let outcome = Monitor<Result<Value, any Error>?>(nil)
  Task.detached {
    let result: Result<Value, any Error>
    do { result = .success(try await work()) } catch { result = .failure(error) }
    outcome.withLock { $0 = result }
  }
  guard let result = outcome.wait(until: nil, take: { $0 }) else { throw CancellationError() }
  return try result.get()
}
