import EnclaveSystem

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
