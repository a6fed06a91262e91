import FoundationEssentials
import Glibc

extension Date {
  /// ISO 8601 in UTC, to the second.
  var text: String {
    var (seconds, parts) = (Int(exactly: timeIntervalSince1970.rounded(.down)) ?? 0, tm())
    guard gmtime_r(&seconds, &parts) != nil else { return "unknown" }
    var text = [CChar](repeating: 0, count: 40)
    let length = strftime(&text, text.count, "%Y-%m-%dT%H:%M:%SZ", &parts)
    return String(decoding: text.prefix(length).map(UInt8.init(bitPattern:)), as: UTF8.self)
  }
}
