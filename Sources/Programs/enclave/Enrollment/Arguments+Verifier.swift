import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveVerifier

extension Parameter {
  static let registry: Parameter = .flag(
    "--db", value: "DB", "The registry, a SQLite file that only its owner may read.", completion: .file)

  static let allowExpired: Parameter = .flag(
    "--allow-expired-certificates", "Accept a maker's certificate that has expired, or whose issuer's has.")
  static let requireVerification: Parameter = .flag(
    "--require-verification", "Refuse a passkey that checked no PIN and no finger.")

  static func account(_ help: String) -> Parameter { .flag("--account", value: "ACCOUNT", help) }
}

extension Arguments {
  func roots(_ flag: Parameter) throws -> EndorsementRoots {
    let file = try Input(value(of: flag)).readToEnd(
      limit: EndorsementRoots.maximumLength, tooLarge: EndorsementRoots.tooLarge)
    var roots = try EndorsementRoots(pem: file)
    roots.allowsExpiredCertificates = has(.allowExpired)
    for flaw in roots.skipped { warn(flaw) }
    return roots
  }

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

/// Runs a verifier's work on this thread. It is `async` only so that a server's own database can be.
func waitFor<Value: Sendable>(_ work: @escaping @Sendable () async throws -> Value) throws -> Value {
  let (executor, outcome) = (CallingThread(), Monitor<Result<Value, any Error>?>(nil))
  Task.detached(executorPreference: executor) {
    let result: Result<Value, any Error>
    do { result = .success(try await work()) } catch { result = .failure(error) }
    outcome.withLock { $0 = result }
  }
  while true {
    if let result = outcome.withLock({ $0 }) { return try result.get() }
    executor.runNextJob()
  }
}

/// Keeps a task off Swift's own pool. That is libdispatch's, whose threads each try to raise their priority, and
/// complain to syslog when an ordinary user may not.
private final class CallingThread: TaskExecutor {
  private let jobs: Monitor<[UnownedJob]> = Monitor([])

  func enqueue(_ job: consuming ExecutorJob) {
    let job = UnownedJob(job)
    jobs.withLock { $0.append(job) }
  }

  /// Waits for one, if there is none.
  func runNextJob() {
    let job = jobs.wait(until: nil) { $0.isEmpty ? nil : $0.removeFirst() }
    job?.runSynchronously(on: asUnownedTaskExecutor())
  }
}
