import EnclaveCrypto
import EnclaveSimulator
import EnclaveSystem
import EnclaveTesting
import EnclaveThrowaway
import FoundationEssentials
import Glibc

/// What crossed the TPM's bus, as swtpm itself logged it.
package struct BusLog: Sendable {
  package private(set) var commands: [[UInt8]] = []
  package private(set) var responses: [[UInt8]] = []

  /// Throws unless every message has the length that swtpm announced, so that a secret cannot hide in a gap.
  init(text: Data) throws {
    var lines = text.split(separator: UInt8(ascii: "\n")).lazy.map { String(decoding: $0, as: UTF8.self) }
      .makeIterator()
    while let heading = lines.next() {
      let isCommand = heading.hasPrefix(" SWTPM_IO_Read: length ")
      guard isCommand || heading.hasPrefix(" SWTPM_IO_Write: length ") else { continue }
      let length = heading.split(separator: " ").last.flatMap { Int($0) } ?? -1
      var message: [UInt8] = []
      while message.count < length, let line = lines.next() {
        message += try line.split(separator: " ").map(hexNumber)
      }
      guard message.count == length else {
        throw EnclaveError(.malformedInput, "swtpm's log has a gap at '\(heading)'.")
      }
      if isCommand { commands.append(message) } else { responses.append(message) }
    }
  }

  package var commandCodes: [UInt32] { commands.map(Self.code) }

  package var responseCodes: [UInt32] { responses.map(Self.code) }

  /// Whether the bytes crossed the bus in the clear, in either direction.
  package func contains(_ bytes: some ContiguousBytes) -> Bool {
    let wanted = bytes.withUnsafeBytes { Array($0) }
    return (commands + responses).contains { $0.firstRange(of: wanted) != nil }
  }

  // A header is a tag (2 bytes), a size (4) and the code (4).
  private static func code(of message: [UInt8]) -> UInt32 {
    message.dropFirst(6).prefix(4).reduce(0) { $0 << 8 | UInt32($1) }
  }
}

extension SoftwareTPM {
  /// All that any process sends to this TPM, and gets back, while `body` runs.
  package func recordBus(_ body: () throws -> Void) throws -> BusLog {
    let log = try openLogAtEnd()
    defer { log.close() }
    try body()
    return try BusLog(text: log.readToEnd(limit: 1 << 30))
  }

  package func recordBus(isolation: isolated (any Actor)? = #isolation, _ body: () async throws -> Void) async throws
    -> BusLog
  {
    let log = try openLogAtEnd()
    defer { log.close() }
    try await body()
    return try BusLog(text: log.readToEnd(limit: 1 << 30))
  }

  private func openLogAtEnd() throws -> FileDescriptor {
    let log = try FileDescriptor.open(simulator.logPath)
    lseek(log.rawValue, 0, SEEK_END)
    return log
  }
}

func hexNumber<Number: FixedWidthInteger>(_ digits: Substring) throws -> Number {
  guard let number = Number(digits, radix: 16) else { throw EnclaveError(.malformedInput, "'\(digits)' is not hex.") }
  return number
}
