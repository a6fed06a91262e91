import EnclaveCoding
import EnclaveCrypto
import EnclavePresence
import EnclaveSystem
import Glibc

/// Who is at the other end of a connection, as the kernel tells it.
package struct PresenceCaller: Hashable, Sendable {
  package let user: UInt32
  package let process: Int32
  /// In clock ticks since boot. It tells this process from a later one with its number.
  package let startTime: UInt64
  /// The path of its executable, made printable. Where the kernel withholds that, the name that it gave itself.
  package let program: String

  package init(user: UInt32, process: Int32, startTime: UInt64, program: String) {
    self.user = user
    self.process = process
    self.startTime = startTime
    self.program = program.printable
  }
}

extension PresenceCaller {
  /// Among the fields of /proc/PID/stat that follow the name.
  private static let startTimeField: Int = 19

  init(_ peer: UnixSocket.Peer) throws {
    // The name stands in brackets, and may itself hold brackets and spaces.
    guard let status = try? [UInt8](Files.read("/proc/\(peer.process)/stat", limit: 4096)),
      let nameEnd = status.lastIndex(of: UInt8(ascii: ")")),
      let field = status[nameEnd...].dropFirst().split(separator: UInt8(ascii: " ")).dropFirst(Self.startTimeField)
        .first,
      let startTime = UInt64(String(decoding: field, as: UTF8.self))
    else { throw PresenceDenial(.unavailable, "The presence service cannot see the process that connected to it.") }
    var path = [UInt8](repeating: 0, count: Int(PATH_MAX))
    let length = readlink("/proc/\(peer.process)/exe", &path, path.count)
    let program = length > 0 ? path.prefix(length) : status[..<nameEnd].drop { $0 != UInt8(ascii: "(") }.dropFirst()
    self.init(
      user: peer.user, process: peer.process, startTime: startTime, program: String(decoding: program, as: UTF8.self))
  }

  var inLog: String { "user \(user), process \(process), program \(program.quoted(toBytes: Quotation.programLength))" }
}
