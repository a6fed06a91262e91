internal import CEnclavePostgreSQL
import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import Glibc

/// One libpq connection, for one thread at a time. Nothing that it does outlasts a deadline.
final class Connection: @unchecked Sendable {
  /// Each column in PostgreSQL's binary form, or nil for NULL.
  typealias Row = [[UInt8]?]

  static let late: EnclaveError = EnclaveError(
    .timedOut, "The registry's PostgreSQL server did not answer in time.",
    hint: "Check that it is up and within reach, or allow a longer timeout.")

  private let libpq: EnclaveLibpq
  private let handle: OpaquePointer?
  /// Whether the registry's tables have been found, in a version that this release knows.
  var hasTables: Bool = false
  /// Whether a commit is on its way, whose outcome is unknown until it is answered.
  var isCommitting: Bool = false

  /// Refuses a URL that is malformed, or holds a password. No message quotes it, since it may hold one all the same.
  static func check(url: String) throws {
    let hasPassword = EnclaveError(
      .invalidArgument, "The registry's URL holds a password, which other users of this machine could see.",
      hint: "Put it in libpq's password file: ~/.pgpass, or the one that PGPASSFILE names.")
    // A slash in a password makes libpq take its start for a port, and quote that.
    let authority = url.utf8.drop { $0 != UInt8(ascii: "/") }.prefix { $0 != UInt8(ascii: "?") }
    guard !authority.drop(while: { $0 != UInt8(ascii: ":") }).contains(UInt8(ascii: "@")),
      url.firstRange(of: "password=") == nil
    else { throw hasPassword }
    let libpq = try library()
    guard PostgreSQLRegistry.isURL(url), !url.utf8.contains(0), let options = libpq.conninfoParse(url, nil) else {
      throw EnclaveError(
        .invalidArgument, "The registry's URL is not one that libpq can read.",
        hint: "Write it as postgresql://USER@HOST:PORT/DATABASE?sslmode=verify-full, with libpq's options.")
    }
    defer { libpq.conninfoFree(options) }
    for option in sequence(first: options, next: { $0 + 1 }) {
      guard let keyword = option.pointee.keyword else { return }
      if String(cString: keyword).hasSuffix("password"), option.pointee.val != nil { throw hasPassword }
    }
  }

  static func open(_ url: String, until deadline: Deadline) throws -> Connection {
    // Looking a name up has no timeout, and libpq's own is for each address.
    let seconds = deadline.remaining.components.seconds + 2
    let opened = try WorkerThread().run(until: deadline) { try Connection(url, seconds: seconds) }
    guard let opened else { throw late }
    return opened
  }

  private init(_ url: String, seconds: Int64) throws {
    let libpq = try Self.library()
    // The URL comes last, so that its own options win.
    let settings: KeyValuePairs<String, String> = [
      "fallback_application_name": "enclave", "client_encoding": "UTF8",
      "connect_timeout": Environment.value("PGCONNECT_TIMEOUT") ?? String(min(seconds, 86_400)), "dbname": url,
    ]
    self.libpq = libpq
    handle = Self.lending(settings.map { Array($0.key.utf8) }) { names in
      Self.lending(settings.map { Array($0.value.utf8) }) { libpq.connectdbParams(names, $0, 1) }
    }
    guard libpq.status(handle) == CONNECTION_OK, libpq.setnonblocking(handle, 1) == 0 else {
      throw fault("Could not connect to")
    }
    // libpq would print the server's notices.
    _ = libpq.setNoticeProcessor(handle, { _, _ in }, nil)
  }

  deinit { libpq.finish(handle) }

  /// Runs statements that hold no outside text, in one round trip.
  func run(script: String, until deadline: Deadline) throws {
    guard libpq.sendQuery(handle, script) == 1 else { throw lost }
    _ = try results(until: deadline)
  }

  /// Runs one statement. Each of `values` is in the binary form of the type that the statement gives it.
  @discardableResult
  func run(_ sql: String, _ values: [[UInt8]] = [], until deadline: Deadline) throws -> [Row] {
    let (lengths, formats) = (values.map { Int32(clamping: $0.count) }, values.map { _ in Int32(1) })
    let sent = Self.lending(values) {
      libpq.sendQueryParams(handle, sql, Int32(clamping: values.count), nil, $0, lengths, formats, 1)
    }
    guard sent == 1 else { throw lost }
    return try results(until: deadline)
  }

  private func results(until deadline: Deadline) throws -> [Row] {
    while case let unsent = libpq.flush(handle), unsent != 0 {
      guard unsent == 1 else { throw lost }
      try wait(for: POLLIN | POLLOUT, until: deadline)
    }
    var rows: [Row] = []
    while true {
      while libpq.isBusy(handle) == 1 { try wait(for: POLLIN, until: deadline) }
      guard let result = libpq.getResult(handle) else { return rows }
      defer { libpq.clear(result) }
      guard [PGRES_COMMAND_OK, PGRES_TUPLES_OK].contains(libpq.resultStatus(result)) else { throw refusal(in: result) }
      rows = (0..<libpq.ntuples(result)).map { row in
        (0..<libpq.nfields(result)).map { column in
          guard libpq.getisnull(result, row, column) == 0 else { return nil }
          let count = Int(libpq.getlength(result, row, column))
          return Array(UnsafeRawBufferPointer(start: libpq.getvalue(result, row, column), count: count))
        }
      }
    }
  }

  private func wait(for events: Int32, until deadline: Deadline) throws {
    guard !deadline.hasPassed else { throw Self.late }
    var watched = pollfd(fd: libpq.socket(handle), events: Int16(events), revents: 0)
    _ = poll(&watched, 1, Int32(min(deadline.remaining, .seconds(60)) / .milliseconds(1)) + 1)
    guard libpq.consumeInput(handle) == 1 else { throw lost }
  }

  private var lost: EnclaveError { fault("Lost the connection to") }

  private func fault(_ what: String) -> EnclaveError {
    let words = String(cString: libpq.errorMessage(handle)).split(whereSeparator: \.isWhitespace)
    return EnclaveError(
      .unavailable, "\(what) the registry's PostgreSQL server: \(words.joined(separator: " ").printable)",
      hint: "Check the server, the URL, and libpq's variables and password file.")
  }

  /// The detail is left out, since it may quote a row.
  private func refusal(in result: OpaquePointer) -> EnclaveError {
    func field(_ code: Int32) -> String? { libpq.resultErrorField(result, code).map { String(cString: $0) } }
    guard let state = field(PG_DIAG_SQLSTATE), let message = field(PG_DIAG_MESSAGE_PRIMARY) else { return lost }
    return EnclaveError(
      .unavailable, "The registry's PostgreSQL server refused: \(message.printable) (SQLSTATE \(state.printable)).",
      hint: "It must be a primary that is up, where this role may make and change the registry's two tables.")
  }

  private static func library() throws -> EnclaveLibpq {
    guard let libpq = enclave_libpq()?.pointee else {
      throw EnclaveError(.unavailable, "libpq is not installed.", hint: "On Debian: sudo apt install libpq5.")
    }
    return libpq
  }

  /// Each with a NUL after it, and a null pointer after them all.
  private static func lending<Value>(_ strings: [[UInt8]], _ body: ([UnsafePointer<CChar>?]) -> Value) -> Value {
    var (joined, offsets): ([UInt8], [Int]) = ([], [])
    for string in strings {
      offsets.append(joined.count)
      joined += string
      joined.append(0)
    }
    return joined.withUnsafeBytes { bytes in
      body(offsets.map { bytes.baseAddress?.assumingMemoryBound(to: CChar.self).advanced(by: $0) } + [nil])
    }
  }
}
