import EnclaveCrypto
import FoundationEssentials

// Stored dates are whole milliseconds since 1970.
extension Date {
  package init(milliseconds: Int64) { self.init(timeIntervalSince1970: Double(milliseconds) / 1000) }

  package var milliseconds: Int64 { Int64(exactly: (timeIntervalSince1970 * 1000).rounded()) ?? 0 }

  package init(seconds: Int64) { self.init(timeIntervalSince1970: Double(seconds)) }

  package var seconds: Int64 { milliseconds / 1000 }
}

extension Duration {
  /// The duration for a message, rounded up, such as "17 minutes".
  package var inWords: String {
    let seconds = max(components.seconds, 0) + (components.attoseconds > 0 ? 1 : 0)
    let (length, unit): (Int64, String) =
      seconds < 120 && seconds != 60
      ? (1, "second") : seconds < 7200 && seconds != 3600 ? (60, "minute") : (3600, "hour")
    let count = seconds / length + (seconds % length == 0 ? 0 : 1)
    return "\(count) \(unit)\(count == 1 ? "" : "s")"
  }
}

extension Duration {
  /// Refuses a lifetime that is out of bounds. `subject` starts the message.
  package func requireLifetime(of subject: String) throws {
    guard self >= .seconds(1), self <= .seconds(100 * 365 * 86_400) else {
      throw EnclaveError(.invalidArgument, "\(subject) lasts from a second to 100 years.")
    }
  }
}
