internal import CEnclaveSystem
import EnclaveCrypto
import FoundationEssentials
import Glibc

/// A Unix stream socket that never blocks, and is closed when this object goes away.
package final class UnixSocket: Sendable {
  /// Who was at the other end when it connected or began to listen.
  package struct Peer: Hashable, Sendable {
    package let process: pid_t
    package let user: uid_t

    package init(process: pid_t, user: uid_t) {
      self.process = process
      self.user = user
    }

    /// Its program's path. Where that is hidden, the name that it gives itself. Nil for a process that cannot be seen.
    package var program: String? {
      if let path = Files.target(ofLink: "/proc/\(process)/exe") { return path }
      return (try? Files.read("/proc/\(process)/comm", limit: 64)).map {
        String(decoding: $0.dropLast(), as: UTF8.self)
      }
    }
  }

  package let file: FileDescriptor

  /// Takes over a descriptor that is non-blocking already.
  package init(adopting file: FileDescriptor) { self.file = file }

  deinit { file.close() }

  /// Returns nil while the listener's queue is full.
  package static func connect(to path: String) throws -> UnixSocket? {
    let socket = try make(named: path)
    let failure = try withAddress(path) { Glibc.connect(socket.file.rawValue, $0, $1) == 0 ? 0 : errno }
    guard failure == 0 || failure == EAGAIN else { throw EnclaveError.system(failure, "connect to \(path)") }
    return failure == 0 ? socket : nil
  }

  /// The path must be free. Nobody can connect before it has `mode`.
  package static func listen(at path: String, mode: mode_t) throws -> UnixSocket {
    let socket = try make(named: path)
    _ = try withAddress(path) { address, length in
      try systemCall("make the socket \(path)") { bind(socket.file.rawValue, address, length) }
    }
    try systemCall("set the mode of \(path)") { chmod(path, mode) }
    try systemCall("listen at \(path)") { Glibc.listen(socket.file.rawValue, SOMAXCONN) }
    return socket
  }

  /// Returns nil if nobody is waiting.
  package func accept() throws -> UnixSocket? {
    let accepted = retryingInterrupts { enclave_accept(file.rawValue) }
    if accepted >= 0 { return UnixSocket(adopting: FileDescriptor(rawValue: accepted, name: file.name)) }
    guard errno == EAGAIN || errno == ECONNABORTED else { throw EnclaveError.system(errno, "accept at \(file.name)") }
    return nil
  }

  package func peer() throws -> Peer {
    var (process, user): (pid_t, uid_t) = (0, 0)
    try systemCall("identify the peer at \(file.name)") { enclave_peer(file.rawValue, &process, &user) }
    return Peer(process: process, user: user)
  }

  /// Sends a short message whole. A peer that has let the socket fill up counts as gone.
  package func send(_ bytes: [UInt8]) throws {
    let sent = try systemCall("write to \(file.name)") {
      Glibc.send(file.rawValue, bytes, bytes.count, Int32(MSG_NOSIGNAL))
    }
    guard sent == bytes.count else { throw EnclaveError.system(EPIPE, "write to \(file.name)") }
  }

  /// What has arrived, which may be nothing, or nil once the peer has hung up.
  package func receive(atMost limit: Int) throws -> [UInt8]? {
    var bytes = [UInt8](repeating: 0, count: limit)
    let count = retryingInterrupts { recv(file.rawValue, &bytes, limit, 0) }
    if count > 0 { return Array(bytes.prefix(count)) }
    if count == 0 || errno == ECONNRESET { return nil }
    guard errno == EAGAIN else { throw EnclaveError.system(errno, "read from \(file.name)") }
    return []
  }

  /// Sends every byte, waiting for room. False if the peer has hung up, or at the deadline.
  package func send(all bytes: some ContiguousBytes, until deadline: Deadline?) -> Bool {
    bytes.withUnsafeBytes { all in
      var rest = all
      while !rest.isEmpty {
        let sent = retryingInterrupts { Glibc.send(file.rawValue, rest.baseAddress, rest.count, Int32(MSG_NOSIGNAL)) }
        guard sent >= 0 || (errno == EAGAIN && file.wait(for: POLLOUT, until: deadline)) else { return false }
        rest = UnsafeRawBufferPointer(rebasing: rest.dropFirst(max(sent, 0)))
      }
      return true
    }
  }

  /// Reads into memory that is wiped, and that grows only as bytes arrive. Nil if the peer hangs up first, or at the
  /// deadline.
  package func receive(exactly count: Int, until deadline: Deadline?) -> SecretBytes? {
    let bytes = try? SecretBytes(upTo: count, startingWithRoomFor: 4096) { buffer in
      file.wait(for: POLLIN, until: deadline) ? try file.read(into: buffer) : 0
    }
    return bytes?.count == count ? bytes : nil
  }

  /// Ends the connection, which wakes any thread that waits on it.
  package func hangUp() { shutdown(file.rawValue, Int32(SHUT_RDWR)) }

  private static func make(named name: String) throws -> UnixSocket {
    let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue)
    let descriptor = try systemCall("make a socket") { socket(AF_UNIX, type, 0) }
    return UnixSocket(adopting: FileDescriptor(rawValue: descriptor, name: name))
  }

  /// An address holds about 100 bytes, so a longer path goes by way of its folder's descriptor.
  private static func withAddress<Value>(_ path: String, _ body: (UnsafePointer<sockaddr>?, socklen_t) throws -> Value)
    throws -> Value
  {
    try Files.validate(path)
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    let room = MemoryLayout.size(ofValue: address.sun_path) - 1
    let folder = path.utf8.count > room ? try FileDescriptor.openPath(Files.parent(of: path)) : nil
    defer { folder?.close() }
    let name = path.utf8.split(separator: Files.slash).last.map(Array.init) ?? []
    let short = folder.map { Array("/proc/self/fd/\($0.rawValue)/".utf8) + name } ?? Array(path.utf8)
    guard short.count <= room else { throw EnclaveError.system(ENAMETOOLONG, "use the socket \(path)") }
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: short) }
    return try withUnsafeBytes(of: address) {
      try body($0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
    }
  }
}
