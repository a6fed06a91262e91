internal import CEnclaveSystem
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials
import Glibc

/// An open file, pipe or socket. Whoever opens one closes it.
package struct FileDescriptor: Sendable {
  package static let standardInput: FileDescriptor = FileDescriptor(rawValue: 0, name: "standard input")
  package static let standardOutput: FileDescriptor = FileDescriptor(rawValue: 1, name: "standard output")
  package static let standardError: FileDescriptor = FileDescriptor(rawValue: 2, name: "standard error")

  private static let firstCapacity: Int = 4096

  package let rawValue: Int32
  /// What errors call it.
  package let name: String

  package init(rawValue: Int32, name: String) {
    self.rawValue = rawValue
    self.name = name
  }

  /// Opens a path, never to be inherited. Throws `.notFound` only if the file is definitely absent.
  package static func open(_ path: String, flags: Int32 = O_RDONLY, mode: mode_t = 0o600) throws -> FileDescriptor {
    try Files.validate(path)
    let inherited = try inherited(as: Files.followingLinks(path))
    let opened = retryingInterrupts { Glibc.open(path, flags | O_CLOEXEC | O_NOCTTY, mode) }
    if opened >= 0 { return FileDescriptor(rawValue: opened, name: path) }
    let code = errno
    // Linux cannot reopen a socket, or another user's pipe, through /dev/fd.
    if code == ENXIO || code == EACCES, let inherited { return try inherited.duplicate() }
    throw flags & O_CREAT == 0 ? Files.failure(code, "open", path) : EnclaveError.system(code, "create \(path)")
  }

  /// Opens a folder only so that `/proc/self/fd/N` can stand for a path that is too long.
  package static func openPath(_ directory: String) throws -> FileDescriptor {
    try Files.validate(directory)
    let opened = enclave_open_path(directory)
    guard opened >= 0 else { throw Files.failure(errno, "open", directory) }
    return FileDescriptor(rawValue: opened, name: directory)
  }

  package static func pipe() throws -> (reader: FileDescriptor, writer: FileDescriptor) {
    var ends: [Int32] = [-1, -1]
    try systemCall("make a pipe") { enclave_pipe(&ends) }
    return (FileDescriptor(rawValue: ends[0], name: "a pipe"), FileDescriptor(rawValue: ends[1], name: "a pipe"))
  }

  /// The descriptor that a path such as /dev/stdout or /dev/fd/3 names. A number that the caller left closed may by now
  /// be one of this process's own files, which are all marked close-on-exec, so both are refused.
  static func inherited(as path: String) throws -> FileDescriptor? {
    guard let number = Files.descriptorNumber(of: path) else { return nil }
    let flags = fcntl(number, F_GETFD)
    guard flags != -1, flags & FD_CLOEXEC == 0 else {
      throw EnclaveError(
        .inputOutput, "Could not open \(path.printable): descriptor \(number) was not passed to this program.",
        hint: "Redirect it, as in \(number)< FILE or \(number)> FILE. Note that sudo closes descriptors above 2.")
    }
    return FileDescriptor(rawValue: number, name: path)
  }

  package func duplicate(atLeast lowest: Int32 = 3) throws -> FileDescriptor {
    FileDescriptor(rawValue: try systemCall("open \(name)") { fcntl(rawValue, F_DUPFD_CLOEXEC, lowest) }, name: name)
  }

  package func close() { _ = Glibc.close(rawValue) }

  package var isTerminal: Bool { isatty(rawValue) == 1 }

  /// Whether a read would return at once, if only with the end of input or an error.
  package var isReadyToRead: Bool { poll(for: POLLIN, milliseconds: 0) }

  package var isReadyToWrite: Bool { poll(for: POLLOUT, milliseconds: 0) }

  /// Waits until a read would return at once, or gives false at the deadline.
  package func waitToRead(until deadline: Deadline) -> Bool { wait(for: POLLIN, until: deadline) }

  /// A hang-up counts as any event.
  func wait(for event: Int32, until deadline: Deadline?) -> Bool {
    repeat {
      let milliseconds = deadline.map { Int32(clamping: Int64($0.remaining / .milliseconds(1)) + 1) } ?? -1
      if poll(for: event, milliseconds: milliseconds) { return true }
    } while deadline?.hasPassed != true
    return false
  }

  package func status() throws -> stat {
    var status = stat()
    try systemCall("examine \(name)") { fstat(rawValue, &status) }
    return status
  }

  /// The length of a regular file.
  package var length: Int? { (try? status()).flatMap { $0.isRegularFile ? $0.st_size : nil } }

  /// Reads what is there, waiting for at least one byte. Zero is the end of input.
  package func read(into buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    try transfer("read", when: POLLIN) { Glibc.read(rawValue, buffer.baseAddress, buffer.count) }
  }

  /// Writes every byte.
  package func write(_ bytes: some ContiguousBytes) throws {
    try bytes.withUnsafeBytes { all in
      var rest = all
      while !rest.isEmpty {
        let count = try transfer("write", when: POLLOUT) { Glibc.write(rawValue, rest.baseAddress, rest.count) }
        guard count > 0 else { throw EnclaveError.system(ENOSPC, "write \(name)") }
        rest = UnsafeRawBufferPointer(rebasing: rest.dropFirst(count))
      }
    }
  }

  /// Reads all that is left. More than `limit` bytes is `.inputTooLarge`, with `hint`. The result is the only copy.
  package func readToEnd(limit: Int, hint: String? = nil) throws -> Data {
    try readSecretToEnd(limit: limit, hint: hint).handedOver()
  }

  /// As `readToEnd`, in a type that never prints.
  package func readSecretToEnd(limit: Int, hint: String? = nil) throws -> SecretBytes {
    let expected = try remainingLength(upTo: limit, hint: hint)
    // One byte more than the content or the limit, so that its end or its excess shows.
    let room = (expected > 0 ? expected : Self.firstCapacity) + 1
    let content = try SecretBytes(upTo: min(limit, .max - 1) + 1, startingWithRoomFor: room, read: read(into:))
    guard content.count <= limit else { throw tooLarge(limit: limit, hint: hint) }
    return content
  }

  /// Reads `count` bytes into memory that is wiped, or fewer if the input ends first.
  package func readSecret(count: Int) throws -> SecretBytes { try SecretBytes(capacity: count) { try fill($0) } }

  private func fill(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int {
    var filled = 0
    while filled < buffer.count {
      let count = try read(into: UnsafeMutableRawBufferPointer(rebasing: buffer.dropFirst(filled)))
      if count == 0 { break }
      filled += count
    }
    return filled
  }

  /// Zero for anything but a regular file.
  private func remainingLength(upTo limit: Int, hint: String?) throws -> Int {
    let status = try status()
    let length = status.isRegularFile ? max(status.st_size - max(lseek(rawValue, 0, SEEK_CUR), 0), 0) : 0
    guard length <= limit else { throw tooLarge(limit: limit, hint: hint) }
    return length
  }

  /// Returns once the content is on the disk, where the file system has a way to tell.
  package func synchronize() throws {
    if retryingInterrupts({ fsync(rawValue) }) != 0, errno != EINVAL {
      throw EnclaveError.system(errno, "write \(name)")
    }
  }

  func tooLarge(limit: Int, hint: String?) -> EnclaveError {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")]
    let size = units.first { limit >= $0.0 && limit % $0.0 == 0 }.map { "\(limit / $0.0) \($0.1)" } ?? "\(limit) bytes"
    return EnclaveError(
      .inputTooLarge, "The content of \(name.printable) is over the limit of \(size).",
      hint: hint ?? "Check that it is the right file.")
  }

  // Whoever shares a descriptor with us may have made it non-blocking.
  private func transfer(_ verb: String, when event: Int32, _ call: () -> Int) throws -> Int {
    while true {
      let count = retryingInterrupts(call)
      if count >= 0 { return count }
      guard errno == EAGAIN else { throw EnclaveError.system(errno, "\(verb) \(name)") }
      _ = poll(for: event, milliseconds: -1)
    }
  }

  private func poll(for event: Int32, milliseconds: Int32) -> Bool {
    var request = pollfd(fd: rawValue, events: Int16(truncatingIfNeeded: event), revents: 0)
    return Glibc.poll(&request, 1, milliseconds) > 0
  }
}
