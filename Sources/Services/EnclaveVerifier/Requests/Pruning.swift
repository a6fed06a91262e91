import EnclaveCoding
import FoundationEssentials

/// A record that holds one time, in seconds since 1970.
protocol StoredTime: Stored {
  var time: Int64 { get }
  init(time: Int64)
}

extension StoredTime {
  init(taking fields: inout Fields) throws { self.init(time: try fields.takeSigned(1)) }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, signed: time)
    return fields
  }
}

/// A request that has been accepted, with its signed time.
struct SeenRequest: StoredTime {
  static let prefix: String = "seen"

  let time: Int64

  var prunableAt: Date? { Date(seconds: time) + Double(Verifier.window.after + 1) }
}

/// The latest signed time among the requests that have been pruned. Nothing at or before it is accepted.
struct PruningMark: StoredTime {
  static let prefix: String = "pruned"
  static let name: String = "requests"

  let time: Int64
}

extension Verifier {
  private static let batchSize: Int = 500
  /// Waiting until something is this overdue makes one write a minute of it, and not one a request.
  private static let slackSeconds: Double = 60

  /// Removes the seen requests and challenges that have run out.
  func prune() async throws {
    let time = now()
    guard try await !storage.records(expiredBy: time - Self.slackSeconds, limit: 1).isEmpty else { return }
    while try await pruneBatch(at: time) == Self.batchSize {}
  }

  private func pruneBatch(at time: Date) async throws -> Int {
    try await Transaction.run(on: storage) { transaction in
      let expired = try await storage.records(expiredBy: time, limit: Self.batchSize)
      var times = try expired.filter { $0.key.hasPrefix(SeenRequest.key("")) }.map {
        try SeenRequest(key: $0.key, value: $0.value).time
      }
      if let mark = try await transaction.get(PruningMark.self, PruningMark.name) { times.append(mark.time) }
      if let latest = times.max() { try transaction.put(PruningMark(time: latest), PruningMark.name) }
      for record in expired { transaction.remove(record) }
      return expired.count
    }
  }
}
