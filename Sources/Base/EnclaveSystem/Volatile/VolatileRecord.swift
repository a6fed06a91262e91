import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials
import Glibc

/// A value with its times, as `VolatileStore` keeps it.
///
/// A version byte, the boot's 36-character ID, when it was written and when it ends (each in nanoseconds on the boot
/// clock, 64 bits, big-endian; an end of -1 is none), and then the value.
struct VolatileRecord {
  static let maximumLength: Int = 4096
  static let maximumValueLength: Int = maximumLength - headerLength

  private static let version: UInt8 = 1
  private static let bootLength: Int = 36
  private static let headerLength: Int = 1 + bootLength + 16
  /// Zeros where /proc is hidden. The places that a record is kept in do not outlast a boot anyway.
  private static let thisBoot: [UInt8] = {
    let text = try? Files.read("/proc/sys/kernel/random/boot_id", limit: 64)
    return Array((Array(text ?? .init()) + [UInt8](repeating: 0, count: bootLength)).prefix(bootLength))
  }()

  let value: SecretBytes
  let written: Duration
  let end: Duration?

  init(_ value: SecretBytes, lifetime: Duration?) {
    let now = BootClock.now
    (self.value, written) = (value, now)
    end = lifetime.map { now + min(max($0, .zero), Deadline.longestWait) }
  }

  /// Nil for one that is damaged or from another boot: what it held can always be made again.
  init?(_ stored: SecretBytes, from place: String) throws {
    let header = stored.withUnsafeBytes { Array($0.prefix(Self.headerLength)) }
    guard header.count == Self.headerLength, header.dropFirst().starts(with: Self.thisBoot) else { return nil }
    guard header[0] <= Self.version else {
      throw EnclaveError(
        .newerFormat, "The token in \(place.printable) has format \(header[0]), which a later release wrote.",
        hint: "Use that release, or restart the machine.")
    }
    let times = [header.dropLast(8), header[...]].map { Fields.signed($0.suffix(8)) }
    value = stored.dropFirst(Self.headerLength)
    written = .nanoseconds(times[0])
    end = times[1] == -1 ? nil : .nanoseconds(times[1])
  }

  var stored: SecretBytes {
    let times = [written, end ?? .nanoseconds(-1)].flatMap { time in
      Fields.bytes(of: Int64(clamping: time.attoseconds / 1_000_000_000))
    }
    return SecretBytes([Self.version] + Self.thisBoot + times) + value
  }

  var remaining: Duration? { end.map { max($0 - BootClock.now, .zero) } }

  var hasEnded: Bool { remaining == .zero }
}
