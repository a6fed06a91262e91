import EnclaveCoding
import EnclaveCommandLine
import EnclavePostgreSQL
import EnclaveSystem
import EnclaveVerifier

extension Parameter {
  static let registry: Parameter = .flag(
    "--db", value: "DB", "The registry: a SQLite file that only its owner may read, or a postgresql:// URL.",
    completion: .file)
  static let registryKey: Parameter = .secretFile("--registry-key", "the key that encrypts the registry's tokens")
  static let revocationLists: Parameter = .flag(
    "--crl", value: "FILE", "Makers' revocation lists: one in DER, or several in PEM.", completion: .file,
    isRepeatable: true)

  static let allowExpired: Parameter = .flag(
    "--allow-expired-certificates", "Accept a maker's certificate that has expired, or whose issuer's has.")
  static let requireVerification: Parameter = .flag(
    "--require-verification", "Refuse a passkey that checked no PIN and no finger.")

  static func endorsement(_ help: String) -> Parameter { .flag("--endorsement", value: "HASH", help) }

  static func account(_ help: String) -> Parameter { .flag("--account", value: "ACCOUNT", help) }
}

extension Arguments {
  func roots(_ flag: Parameter) throws -> EndorsementRoots {
    let file = try Input(value(of: flag)).readToEnd(
      limit: EndorsementRoots.maximumLength, tooLarge: EndorsementRoots.tooLarge)
    var roots = try EndorsementRoots(pem: file)
    roots.allowsExpiredCertificates = has(.allowExpired)
    for flaw in roots.skipped { warn(flaw) }
    for path in all(.revocationLists) {
      let lists = try Input(path).readToEnd(
        limit: EndorsementRoots.maximumLength, tooLarge: EndorsementRoots.listsTooLarge)
      try roots.addRevocationLists(lists, describedAs: path.printable)
    }
    return roots
  }

  func verifier(mayBeNew: Bool = false) throws -> Verifier {
    try verifier(on: storage(.registry, mayBeNew: mayBeNew).storage)
  }

  func verifier(on storage: any RegistryStorage) throws -> Verifier {
    guard let key = try secret(.registryKey) else { return Verifier(storage: storage) }
    let verifier = try waitFor { try await Verifier(storage: storage, registryKey: key) }
    if let count = verifier.newlyEncryptedCount {
      warn("The registry has taken this key for good. Tokens encrypted: \(count).", hint: "Keep a copy of the key.")
    }
    return verifier
  }

  /// A mistyped name must not pass for a registry that refuses everyone.
  func storage(_ flag: Parameter, mayBeNew: Bool) throws -> (storage: any RegistryStorage, isNew: Bool) {
    let (place, timeout) = (try value(of: flag), try duration(.timeout) ?? .seconds(30))
    let absent = EnclaveError(
      .notFound, "There is no registry at \(place.printable).",
      hint: "Check --db. 'verifier add-token' and 'verifier challenge --account' make one.")
    if PostgreSQLRegistry.isURL(place) {
      let registry = try PostgreSQLRegistry(url: place, timeout: timeout)
      let isNew = try !registry.exists()
      guard mayBeNew || !isNew else { throw absent }
      return (registry, isNew)
    }
    // A URL that is mistyped would otherwise name a new file, and may hold a password.
    let isAddress = ["://", "postgres:", "postgresql:", "host=", "dbname=", "password="].contains {
      place.firstRange(of: $0) != nil
    }
    let isNew = try !Files.exists(place)
    guard !isAddress || !isNew else {
      throw path.usageError("\(flag.name) takes a file, or a URL that starts with postgresql://.")
    }
    guard mayBeNew || !isNew else { throw absent }
    if let output = self[.output], Files.isSamePlace(output, place) {
      throw path.usageError("-o names the registry itself.")
    }
    return (try SQLiteRegistry(path: place, timeout: timeout), isNew)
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
