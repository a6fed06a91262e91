import EnclaveAge
import EnclaveSystem

/// Pours plaintext into an age file.
typealias Payload = (AgeWriter, Meter) throws -> Void

/// Counts plaintext for a progress report, and is where long work notices that it was cancelled.
final class Meter {
  private let report: (@Sendable (Int) -> Void)?
  private(set) var count: Int = 0

  init(_ report: (@Sendable (Int) -> Void)?) { self.report = report }

  func advance(by length: Int) throws {
    try Cancellation.check()
    count += length
    report?(count)
  }
}

extension AgeReader {
  func readPayload(_ meter: Meter, _ write: ByteWriter) throws {
    try readPayload { piece in
      try write(piece)
      try meter.advance(by: piece.count)
    }
  }

  /// The rest of this file, as the payload of another.
  var payload: Payload { { writer, meter in try self.readPayload(meter, writer.write) } }
}
