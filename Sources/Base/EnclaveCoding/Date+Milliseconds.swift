import FoundationEssentials

// Stored dates are whole milliseconds since 1970.
extension Date {
  package init(milliseconds: Int64) { self.init(timeIntervalSince1970: Double(milliseconds) / 1000) }

  package var milliseconds: Int64 { Int64(exactly: (timeIntervalSince1970 * 1000).rounded()) ?? 0 }

  package init(seconds: Int64) { self.init(timeIntervalSince1970: Double(seconds)) }

  package var seconds: Int64 { milliseconds / 1000 }
}
