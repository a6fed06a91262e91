// A registry forgets a request once its window has closed. A clock that goes back opens that window again, so the
// registry notes when each key's forgotten requests were signed, and refuses any that was signed then.

import EnclaveCoding
import EnclaveSystem
import FoundationEssentials

/// A request that has been accepted, with its signed time in seconds. It is filed under its key's ID.
struct SeenRequest: Stored {
  static let prefix: String = "seen"
  static let remedy: (hint: String, cause: EnclaveError.Cause?) = (
    "Leave it: it refuses one request, and no other.", nil
  )

  let time: Int64

  var prunableAt: Date? { Date(seconds: time) + Double(Verifier.window.after + 1) }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, signed: time)
    return fields
  }
}

extension SeenRequest {
  init(taking fields: inout Fields) throws { self.init(time: try fields.takeSigned(1)) }
}

/// Spans of seconds that cover the signed time of every pruned request of one key.
struct PrunedSpans: Stored {
  static let prefix: String = "spans"
  static let mostSpans: Int = 64

  /// In order, and apart.
  private(set) var spans: [ClosedRange<Int64>] = []

  /// Keeps to `mostSpans` by closing the gaps that are shortest for their distance from `now`. So the gap that a clock
  /// jumped over stays open for as long as the true time may be in it.
  mutating func add(_ time: Int64, at now: Int64) {
    guard !spans.contains(where: { $0.contains(time) }) else { return }
    spans.insert(time...time, at: spans.firstIndex { $0.lowerBound > time } ?? spans.endIndex)
    guard spans.count > Self.mostSpans else { return }
    let worths = zip(spans, spans.dropFirst()).map { before, after in
      let (start, end) = (Double(before.upperBound), Double(after.lowerBound))
      return (end - start - 1) / max(start - Double(now), Double(now) - end, 1)
    }
    guard let gap = worths.indices.min(by: { worths[$0] < worths[$1] }) else { return }
    let after = spans.remove(at: gap + 1)
    spans[gap] = spans[gap].lowerBound...after.upperBound
  }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, spans.flatMap { Fields.bytes(of: $0.lowerBound) + Fields.bytes(of: $0.upperBound) })
    return fields
  }
}

extension PrunedSpans {
  init(taking fields: inout Fields) throws {
    var rest = try fields.take(1)[...]
    while !rest.isEmpty {
      let (first, last) = (Fields.signed(rest.prefix(8)), Fields.signed(rest.dropFirst(8).prefix(8)))
      guard rest.count >= 16, first <= last, first > spans.last?.upperBound ?? .min else { throw Fields.malformed }
      spans.append(first...last)
      rest = rest.dropFirst(16)
    }
  }
}

/// All that release 1 noted of what it pruned: the latest signed time. Nothing at or before it is accepted.
struct PruningMark: Stored {
  private enum Tag {
    static let time: UInt8 = 1
    static let hasSpans: UInt8 = 2
  }

  static let prefix: String = "pruned"
  static let name: String = "requests"
  static let laterFields: [UInt8: UInt8] = [Tag.hasSpans: 2]
  static let remedy: (hint: String, cause: EnclaveError.Cause?) = (
    "Check this machine's clock, then rewind the registry, which sets the mark afresh.", .pruningMarkDamaged
  )

  /// In seconds. Before every request's, if release 1 pruned nothing.
  var time: Int64 = -1
  /// Release 1 would overlook the spans and accept their requests again. This makes it refuse the record instead.
  var hasSpans: Bool = false

  func fields() -> Fields {
    var fields = Fields()
    fields.put(Tag.time, signed: time)
    fields.put(Tag.hasSpans, hasSpans ? [] : nil)
    return fields
  }
}

extension PruningMark {
  init(taking fields: inout Fields) throws {
    self.init(time: try fields.takeSigned(Tag.time), hasSpans: fields.takeIfPresent(Tag.hasSpans) != nil)
  }
}

extension Transaction {
  /// Refuses a signed time at which a request of that key may have been accepted and forgotten.
  mutating func requireNotPruned(_ time: Int64, underKey id: String) async throws {
    func text(_ seconds: Int64) -> String { Date(seconds: seconds).ISO8601Format() }
    if let mark = try await get(PruningMark.self, PruningMark.name), time <= mark.time {
      throw Refusal.stale.error(
        "The registry cannot tell whether it has accepted a request signed up to \(text(mark.time)). "
          + "This machine's clock was ahead, or is now behind.",
        cause: .behindPruningMark,
        hint: "Check the clock. If it is right, wait until then, or rewind the registry at the risk of replays.")
    }
    if let span = try await get(PrunedSpans.self, id)?.spans.first(where: { $0.contains(time) }) {
      throw Refusal.stale.error(
        "The registry has forgotten this key's requests from \(text(span.lowerBound)) to \(text(span.upperBound)), "
          + "and this may be one. This machine's clock was ahead, or is now behind.",
        hint: "Check the clock. If it is right, sign again after that time, or enrol a new key.")
    }
  }

  /// Removes a record that has run out, and says whether it could do so without reviving anything.
  fileprivate mutating func prune(_ record: RegistryRecord, at time: Date) async throws -> Bool {
    guard record.hasSoundKey else { return false }
    if record.key.hasPrefix(PendingChallenge.key("")) {
      // A challenge that is gone cannot be answered, so a damaged one may go too.
      guard try !PendingChallenge.reading(key: record.key, value: record.value).isNewer else { return false }
    } else if record.key.hasPrefix(Ceremony.key("")) {
      // A damaged one may be a spent challenge of the caller's own, whose time is not up.
      guard let end = try? Ceremony(key: record.key, value: record.value).prunableAt, end <= time else { return false }
    } else {
      // No other kind runs out, whatever its row says.
      guard record.key.hasPrefix(SeenRequest.key("")), try await note(record, at: time) else { return false }
    }
    remove(record)
    return true
  }

  /// Adds a seen request to its key's spans, unless one of the records that this takes cannot be read.
  private mutating func note(_ record: RegistryRecord, at time: Date) async throws -> Bool {
    let id = String(record.key.dropFirst(SeenRequest.key("").count).prefix { $0 != "/" })
    guard case .success(let seen) = try SeenRequest.reading(key: record.key, value: record.value),
      case .success(var mark) = try await read(PruningMark.self, PruningMark.name) ?? .success(PruningMark()),
      case .success(var spans) = try await read(PrunedSpans.self, id) ?? .success(PrunedSpans())
    else { return false }
    mark.hasSpans = true
    spans.add(seen.time, at: time.seconds)
    try put(mark, PruningMark.name)
    try put(spans, id)
    return true
  }
}

extension Verifier {
  private static let batchSize: Int = 500
  /// Waiting until something is this overdue makes one write a minute of it, and not one a request.
  private static let slackSeconds: Double = 60

  /// Lowers the mark that release 1 left in the future, when it pruned while this machine's clock was ahead.
  ///
  /// **A request that release 1 accepted while the clock was ahead can then be accepted once more,** when the time at
  /// which it was signed comes round. Revoke the keys that signed those, if you cannot bear that. Nothing that a later
  /// release pruned is revived. A damaged mark is set afresh, at the same risk. Call this only with a clock that is right.
  ///
  /// - Returns: False if there was no mark to lower, and nothing has changed.
  @discardableResult
  public func rewindAllowingReplays() async throws -> Bool {
    try await Transaction.run(on: storage) { transaction in
      let latest = now().seconds - 1
      switch try await transaction.read(PruningMark.self, PruningMark.name) {
      case nil: return false
      case .success(let mark)? where mark.time <= latest: return false
      case .success(let mark)?:
        try transaction.put(PruningMark(time: latest, hasSpans: mark.hasSpans), PruningMark.name)
      case .failure(let error)? where error.code == .newerFormat: throw error
      case .failure?: try transaction.put(PruningMark(time: latest, hasSpans: true), PruningMark.name)
      }
      return true
    }
  }

  /// Removes the seen requests and challenges that have run out.
  func prune() async throws {
    let time = now()
    // Little runs out within one second, so of a busy server's requests only one in each looks.
    guard lastPruned.withLock({ exchange(&$0, with: time.seconds) }) != time.seconds else { return }
    guard try await !storage.records(expiredBy: time - Self.slackSeconds, limit: 1).isEmpty else { return }
    // The records that have to stay come up in every batch, so each makes room for them.
    var limit = Self.batchSize
    while true {
      let (found, kept) = try await pruneBatch(of: limit, at: time)
      guard found >= limit else { return }
      limit = Self.batchSize + kept
    }
  }

  private func pruneBatch(of limit: Int, at time: Date) async throws -> (found: Int, kept: Int) {
    try await Transaction.run(on: storage) { transaction in
      let expired = try await storage.records(expiredBy: time, limit: limit)
      var kept = 0
      for record in expired {
        if try await !transaction.prune(record, at: time) { kept += 1 }
      }
      return (expired.count, kept)
    }
  }
}
