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
    /// feeds the pipe has the terminal for its own prompt first.
    func start() throws -> (isEmpty: Bool, payload: Payload) {
      let read = try open()
      var count = 0
      let first = try SecretBytes(count: 1) { count = try read($0) }
      let payload: Payload = { [count] writer, meter in
        guard count > 0 else { return }
        try first.withUnsafeBytes(writer.write)
        try meter.advance(by: 1)
        try writer.write(allOf: { buffer in
          let count = try read(buffer)
          try meter.advance(by: count)
          return count
        })
      }
      return (count == 0, payload)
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
