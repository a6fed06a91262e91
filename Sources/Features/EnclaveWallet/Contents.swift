import EnclaveAge
import EnclaveSystem
import FoundationEssentials

extension Wallet {
  /// What goes into a wallet. It is read once, in pieces, and taken byte for byte.
  public struct Contents: Sendable {
    private let open: @Sendable () throws -> ByteReader

    /// Bytes in memory.
    public static func data(_ data: Data) -> Contents { bytes(data) }

    /// A secret in memory.
    public static func secret(_ secret: SecretBytes) -> Contents { bytes(secret) }

    /// A file or a pipe, of any size.
    public static func file(_ path: String) -> Contents { Contents { try InputFile(path).read } }

    /// What `read` puts into the buffers that it is given. It returns the count of bytes, and 0 at the end.
    public static func reading(_ read: @escaping @Sendable (UnsafeMutableRawBufferPointer) throws -> Int) -> Contents {
      Contents {
        { buffer in
          let count = try read(buffer)
          guard (0...buffer.count).contains(count) else {
            throw EnclaveError(.invalidArgument, "A wallet's reader returned a count that does not fit its buffer.")
          }
          return count
        }
      }
    }

    private static func bytes(_ bytes: some ContiguousBytes & Sendable) -> Contents {
      Contents {
        var offset = 0
        return { buffer in
          bytes.withUnsafeBytes { all in
            let piece = UnsafeRawBufferPointer(rebasing: all.dropFirst(offset).prefix(buffer.count))
            buffer.copyMemory(from: piece)
            offset += piece.count
            return piece.count
          }
        }
      }
    }

    /// Waits for the first byte, so that a failed pipe is known before anyone is prompted, and so that a program which
    /// feeds the pipe has the terminal for its own prompt first. A lone line end counts as empty: it is what `echo`
    /// makes of an unset variable.
    func start() throws -> (isEmpty: Bool, payload: Payload) {
      let read = try open()
      var first = SecretBytes.empty
      var hasEnded = false
      while !hasEnded, first.withoutLineEnd.isEmpty || first == SecretBytes("\r") {
        let next = try SecretBytes(capacity: 1, fill: read)
        hasEnded = next.isEmpty
        first = first + next
      }
      let payload: Payload = { [first, hasEnded] writer, meter in
        guard !first.isEmpty else { return }
        try first.withUnsafeBytes(writer.write)
        try meter.advance(by: first.count)
        guard !hasEnded else { return }
        try writer.write(allOf: { buffer in
          let count = try read(buffer)
          try meter.advance(by: count)
          return count
        })
      }
      return (first.withoutLineEnd.isEmpty, payload)
    }
  }
}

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
