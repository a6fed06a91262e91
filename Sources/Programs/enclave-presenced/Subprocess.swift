import EnclaveSystem
import Glibc

/// A program that the service waits for, and kills if the client goes.
enum Subprocess {
  /// Nothing of ours is passed on: a variable could name another bus. Messages stay in English, and can be recognised.
  private static let environment: [String: String] = ["PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"]
  private static let longestLine: Int = 1024

  /// Gives the exit status, after passing on each line of output as it comes.
  static func run(_ arguments: [String], onLine: (String) -> Void = { _ in }) throws -> Int32 {
    try Cancellation.check()
    let (reader, writer) = try FileDescriptor.pipe()
    defer { reader.close() }
    let child: ChildProcess
    do {
      defer { writer.close() }
      child = try ChildProcess(
        arguments, environment: environment, descriptors: [1: writer], directory: "/", newSession: true)
    }
    defer { child.end() }
    let kill: @Sendable () -> Void = { child.signalGroup(SIGKILL) }
    return try Cancellation.observing(onCancel: kill) {
      try Cancellation.check()
      var (chunk, line): ([UInt8], [UInt8]) = (Array(repeating: 0, count: longestLine), [])
      while case let count = try chunk.withUnsafeMutableBytes(reader.read), count > 0 {
        for byte in chunk.prefix(count) {
          if byte == UInt8(ascii: "\n") {
            onLine(String(decoding: exchange(&line, with: []), as: UTF8.self))
          } else if line.count < longestLine {
            line.append(byte)
          }
        }
      }
      let status = try child.wait()
      try Cancellation.check()
      return status
    }
  }
}
