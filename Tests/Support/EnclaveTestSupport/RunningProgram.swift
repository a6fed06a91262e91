import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Glibc

/// A program on three pipes, in a session of its own and so with no terminal.
///
/// Unless `environment` says otherwise, its HOME is empty and every TPM variable names a device that does not exist,
/// so that it cannot reach the machine's own. Past the timeout it is killed, and the call that was waiting throws.
package final class RunningProgram {
  package static let defaultTimeout: Duration = .seconds(120)

  private static let withheldPrefixes: [String] = ["ENCLAVE_", "TPM2", "TSS2_", "XDG_", "SSH_", "DBUS_"]

  package let process: ChildProcess
  private let command: String
  private let deadline: Deadline
  private let home: Scratch
  /// Held open so that writing to a program that has ended raises no SIGPIPE here.
  private let inputReader: FileDescriptor
  private var input: FileDescriptor?
  /// Standard output and standard error, each nil once it has ended.
  private var sources: [FileDescriptor?]
  private var received: [Data] = [Data(), Data()]

  package init(
    _ arguments: [String], environment: [String: String] = [:], directory: String? = nil,
    timeout: Duration = defaultTimeout
  ) throws {
    home = try Scratch()
    var variables = Environment.forChildren.filter { !Self.withheldPrefixes.contains(where: $0.key.hasPrefix) }
    variables["HOME"] = home.path
    variables["ENCLAVE_PRESENCE_SOCKET"] = home.file("no-presence")
    for name in ["ENCLAVE_TPM", "TPM2TOOLS_TCTI", "TPM2OPENSSL_TCTI"] {
      variables[name] = "device:" + home.file("no-tpm")
    }
    let (input, output, errors) = (try FileDescriptor.pipe(), try FileDescriptor.pipe(), try FileDescriptor.pipe())
    defer { for end in [output.writer, errors.writer] { end.close() } }
    do {
      process = try ChildProcess(
        arguments, environment: variables.merging(environment) { $1 },
        descriptors: [0: input.reader, 1: output.writer, 2: errors.writer], directory: directory, newSession: true)
    } catch {
      for end in [input.reader, input.writer, output.reader, errors.reader] { end.close() }
      throw error
    }
    _ = fcntl(input.writer.rawValue, F_SETFL, O_NONBLOCK)
    (command, deadline) = (arguments.joined(separator: " "), Deadline(after: timeout))
    (inputReader, self.input, sources) = (input.reader, input.writer, [output.reader, errors.reader])
  }

  deinit {
    process.signalGroup(SIGKILL)
    _ = try? process.wait()
    for end in [inputReader, input] + sources { end?.close() }
  }

  /// Writes to standard input, and leaves it open.
  package func send(_ data: Data) throws {
    guard let input else { return }
    try data.withUnsafeBytes { bytes in
      var sent = 0
      while sent < bytes.count, process.isRunning, let start = bytes.baseAddress {
        sent += max(write(input.rawValue, start + sent, bytes.count - sent), 0)
        if sent < bytes.count { try receive(orUntilWritable: input) }
      }
    }
  }

  /// The next line of standard output, without its end. Nil if the output ends first.
  package func readLine() throws -> String? {
    while true {
      if let end = received[0].firstIndex(of: UInt8(ascii: "\n")) {
        defer { received[0] = Data(received[0][end...].dropFirst()) }
        return String(decoding: received[0][..<end], as: UTF8.self)
      }
      guard sources[0] != nil else { return nil }
      try receive()
    }
  }

  /// Ends the input, and waits for the program to end and for all who hold its output to let go.
  @discardableResult
  package func finish(input last: Data = Data()) throws -> RunResult {
    try send(last)
    input?.close()
    input = nil
    while sources.contains(where: { $0 != nil }) { try receive() }
    guard let status = try process.wait(until: deadline) else { throw hang() }
    return RunResult(status: status, output: received[0], errors: String(decoding: received[1], as: UTF8.self))
  }

  private func receive(orUntilWritable sink: FileDescriptor? = nil) throws {
    guard !deadline.hasPassed else { throw hang() }
    var requests = sources.map { pollfd(fd: $0?.rawValue ?? -1, events: Int16(POLLIN), revents: 0) }
    requests.append(pollfd(fd: sink?.rawValue ?? -1, events: Int16(POLLOUT), revents: 0))
    guard poll(&requests, 3, 50) > 0 else { return }
    for case (let index, let source?) in sources.enumerated() where requests[index].revents != 0 {
      var chunk = Data(count: 64 << 10)
      let count = try chunk.withUnsafeMutableBytes { try source.read(into: $0) }
      received[index].append(chunk.prefix(count))
      if count == 0 {
        source.close()
        sources[index] = nil
      }
    }
  }

  private func hang() -> EnclaveError {
    process.signalGroup(SIGKILL)
    return EnclaveError(
      .timedOut, "'\(command)' hung, and was killed.", hint: String(decoding: received[1].suffix(2000), as: UTF8.self))
  }
}
