import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials
import Glibc

/// Small secrets of this user that last until a reboot at most.
///
/// One process may be refused the keyring that another can use, and cannot then clear what is there. So a reader
/// looks in every place, and the value that was written last counts.
package struct VolatileStore: Sendable {
  private let directory: String?

  /// With a `directory`, values are files there and nowhere else. Without, they go to the kernel's user keyring, or
  /// where the kernel refuses that, to `Files.runtimeDirectory()`.
  package init(directory: String?) { self.directory = directory }

  /// Replaces any value of that name, with no moment at which there is none.
  package func put(_ value: SecretBytes, as name: String, lifetime: Duration?) throws {
    guard value.count <= VolatileRecord.maximumValueLength else {
      throw EnclaveError(.inputTooLarge, "A token cannot be over \(VolatileRecord.maximumValueLength) bytes long.")
    }
    let record = VolatileRecord(value, lifetime: lifetime)
    if let directory { return try VolatileFile(name: name, in: directory).put(record) }
    let keyring = UserKeyring(name: name)
    let used = keyring.put(record) ? nil : try Files.runtimeDirectory()
    if let used {
      try VolatileFile(name: name, in: used).put(record)
      try? keyring.remove()
    }
    // The value is stored, and outranks whatever cannot be removed.
    for other in directories where other != used { try? VolatileFile(name: name, in: other).remove() }
  }

  /// Nil if there is no such value, or its time is up.
  package func get(_ name: String) throws -> (value: SecretBytes, remaining: Duration?)? {
    var newest = try directories.compactMap { try VolatileFile(name: name, in: $0).get() }
      .max { $0.written < $1.written }
    if let keyring = keyring(name), let (record, key) = try keyring.get() {
      let isOutranked = newest.map { $0.written > record.written } ?? false
      if !isOutranked { newest = record }
      if isOutranked || record.hasEnded { try? keyring.remove(key: key) }
    }
    guard let newest, case let remaining = newest.remaining, remaining != .zero else { return nil }
    return (newest.value, remaining)
  }

  /// Removes a value from every place. One that is not there is no error.
  package func remove(_ name: String) throws {
    try keyring(name)?.remove()
    for directory in directories { try VolatileFile(name: name, in: directory).remove() }
  }

  /// Why a value may exist that this process can neither see nor remove. Whatever reports an absence must ask.
  package var blindSpot: EnclaveError? { directory == nil ? UserKeyring.obstacle : nil }

  private var directories: [String] { directory.map { [$0] } ?? Files.existingRuntimeDirectories }

  private func keyring(_ name: String) -> UserKeyring? { directory == nil ? UserKeyring(name: name) : nil }
}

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
  /// Where /proc/sys is hidden. It passes for any boot, since the places that a record is kept in outlast none anyway.
  private static let unknownBoot: [UInt8] = [UInt8](repeating: 0, count: bootLength)
  private static let thisBoot: [UInt8] = {
    let text = try? Files.read("/proc/sys/kernel/random/boot_id", limit: 64)
    return Array((Array(text ?? .init()) + unknownBoot).prefix(bootLength))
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
    let boot = Array(header.dropFirst().prefix(Self.bootLength))
    let isOfThisBoot = boot == Self.thisBoot || [boot, Self.thisBoot].contains(Self.unknownBoot)
    guard header.count == Self.headerLength, isOfThisBoot else { return nil }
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

/// One name in a folder, for where there is no keyring.
struct VolatileFile {
  private let directory: String
  private let path: String

  init(name: String, in directory: String) {
    let escaped = name.unicodeScalars.map { $0 == "/" ? "%2F" : $0 == "%" ? "%25" : String($0) }
    (self.directory, path) = (directory, "\(directory)/\(escaped.joined()).token")
  }

  func put(_ record: VolatileRecord) throws {
    try Files.createDirectory(directory)
    // Writers hold the lock, so a draft that is there without them was left by one that was killed, with its secret.
    try? withFolderLock(LOCK_EX | LOCK_NB) {
      for name in try Files.list(directory) where Files.isTemporaryName(name) {
        unlink("\(directory)/\(name)")
      }
    }
    try withFolderLock(LOCK_SH) { try Files.write(record.stored, to: path, mode: 0o600, replacing: true) }
  }

  /// No timer removes a file, so whoever finds one past its end does. It is still returned, to outrank older ones.
  func get() throws -> VolatileRecord? {
    let record = try read()
    if record?.hasEnded == true {
      // Under the lock, and looking again, so as not to remove one that has just been put.
      try? withFolderLock(LOCK_EX | LOCK_NB) { if try read()?.hasEnded == true { try remove() } }
    }
    return record
  }

  func remove() throws { try Files.removeIfPresent(path) }

  private func read() throws -> VolatileRecord? {
    do {
      return try VolatileRecord(Files.readStoredSecret(path, limit: VolatileRecord.maximumLength), from: path)
    } catch let error as EnclaveError where error.code == .notFound || error.code == .inputTooLarge {
      return nil
    }
  }

  private func withFolderLock(_ operation: Int32, _ body: () throws -> Void) throws {
    let folder = try FileDescriptor.open(directory, flags: O_RDONLY | O_DIRECTORY)
    defer { folder.close() }
    try systemCall("lock \(directory)") { flock(folder.rawValue, operation) }
    defer { flock(folder.rawValue, LOCK_UN) }
    try body()
  }
}
