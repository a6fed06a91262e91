import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures
import Glibc

@testable import TPMEnclave

/// What comes back from a TPM outside a salted session, where nothing vouches for it.
///
/// Each part of an input is the last byte of a command's code, then the tag, the status and the rest of its reply.
struct ReplyEntries {
  private let samples: Samples
  private let player: ReplyPlayer

  init() throws { (samples, player) = try (Samples(), ReplyPlayer()) }

  private static func words(_ numbers: UInt32...) -> [UInt8] { numbers.flatMap(Fields.bytes) }

  private static func sized(_ bytes: [UInt8]) -> [UInt8] { Fields.bytes(of: UInt16(bytes.count)) + bytes }

  private static func plain(_ command: UInt8, _ parts: [UInt8]...) -> [UInt8] {
    [command, 0x80, 1, 0, 0, 0, 0] + parts.joined()
  }

  /// With the answer to an empty password.
  private static func authorized(_ command: UInt8, handle: [UInt8] = [], _ parts: [UInt8]...) -> [UInt8] {
    let body = Array(parts.joined())
    return Array([[command, 0x80, 2, 0, 0, 0, 0], handle, words(UInt32(body.count)), body, [0, 0, 1, 0, 0]].joined())
  }

  private func entry(_ name: String, _ seed: [UInt8], _ use: @escaping (TPM) throws -> Void) -> FuzzEntry {
    FuzzEntry(name, seeds: [seed]) { input in
      player.play(input.parts(inGroupsOf: 1))
      do { try TPM.connect(player.address, timeout: .seconds(20), use) } catch let error as EnclaveError {
        // A status that the driver has no words for is reported as the TPM's own fault.
        throw error.code == .internalError && error.tpmCode != nil ? unfitInput : error
      }
    }
  }

  func all() throws -> [FuzzEntry] {
    let (parent, file, digest) = (samples.parent, try samples.keyFiles()[0], [UInt8](filler: 1))
    let index = Self.words(0x0100_0001) + [0, 0x0B] + Self.words(0x2204_0004) + [0, 0, 0, 4]
    let indexName = try [0, 0x0B] + HashAlgorithm.sha256.hash(index)
    let raw = Array(try samples.key.signature(forDigest: digest).rawRepresentation)
    let reading = Self.plain(0x73, parent.area.bytes, Self.sized(parent.area.name), Self.sized(parent.area.name))
    let signing = [UInt8](
      parts: reading, Self.authorized(0x57, handle: Self.words(0x8000_0000), Self.sized(file.blob.publicArea.name)),
      Self.authorized(0x5D, [0, 0x18, 0, 0x0B], Self.sized(Array(raw[..<32])), Self.sized(Array(raw[32...]))))
    return [
      entry("identity", Self.plain(0x7A, [0], Self.words(6, 2, 0x105, 0x4942_4D00, 0x10B, 1))) {
        let identity = try $0.identity()
        try demand("a maker's name is safe to show") { identity.manufacturer.printable == identity.manufacturer }
      },
      entry("state", Self.plain(0x7A, [0], Self.words(6, 3, 0x200, 4, 0x20E, 1, 0x20F, 32))) {
        let state = try $0.state()
        try demand("the tries left are within the limit") { (0...state.maximumTries).contains(state.triesLeft) }
      },
      entry("handles", Self.plain(0x7A, [0], Self.words(1, 2, 0x8100_0001, 0x8100_0002))) {
        _ = try $0.handles(.persistent)
      },
      entry("curves", Self.plain(0x7A, [0], Self.words(8, 1), [0, 3])) { _ = try $0.supportsP256() },
      entry("PCRs", Self.plain(0x7E, Self.words(1, 1), [0, 0x0B, 3, 0x80, 0, 0], Self.words(1), Self.sized(digest))) {
        let values = try $0.readPCRs([7])
        try demand("no PCR comes that was not asked for") { values.indices.allSatisfy { $0 == 7 } }
      },
      entry("public area", reading) {
        let area = try $0.readPublic(at: parent.handle)
        try demand("a changed area does not match its Name") { area == nil || area == parent.area }
      },
      entry(
        "index",
        .init(
          parts: Self.plain(0x69, Self.sized(index), Self.sized(indexName)),
          Self.authorized(0x4E, Self.sized([1, 2, 3, 4])),
          Self.plain(0x7A, [0], Self.words(6, 1, 0x12C, 1024)))
      ) { tpm in
        _ = try tpm.readIndex(at: 0x0100_0001).map { try tpm.read($0) }
      },
      entry("signature", signing) { tpm in
        let key = try tpm.load(file.blob, under: tpm.pinnedObject(at: parent.handle, parent.area))
        _ = try tpm.sign(digest, as: 0x0B, with: key, .empty)
      },
    ]
  }
}

/// A socket that gives back whatever it was handed. It knows nothing of a TPM but the header.
private final class ReplyPlayer {
  let address: TPMAddress
  private let folder: TemporaryFolder
  /// Nil once it is to stop.
  private let replies: Monitor<[[UInt8]]?> = Monitor([])

  init() throws {
    folder = try TemporaryFolder()
    let path = "\(folder.path)/tpm"
    address = try TPMAddress("swtpm:path=\(path)")
    for isControl in [false, true] {
      let listener = try UnixSocket.listen(at: isControl ? path + ".ctrl" : path, mode: 0o600)
      try WorkerThread.detach { [replies] in
        while let known = Self.wait(at: listener, replies) {
          guard let client = try? listener.accept(),
            let header = client.receive(exactly: isControl ? 5 : 10, until: nil)?.octets
          else { continue }
          let body = isControl ? nil : client.receive(exactly: Int(Fields.number(header[2..<6])) - 10, until: nil)
          _ = client.send(
            all: isControl ? [0, 0, 0, 0] : Self.reply(to: header[9], body?.octets ?? [], among: known), until: nil)
        }
      }
    }
  }

  deinit { replies.withLock { $0 = nil } }

  func play(_ parts: [[UInt8]]) { replies.withLock { $0 = parts } }

  private static func wait(at listener: UnixSocket, _ replies: Monitor<[[UInt8]]?>) -> [[UInt8]]? {
    var watched = pollfd(fd: listener.file.rawValue, events: Int16(POLLIN), revents: 0)
    while poll(&watched, 1, 200) < 1, replies.withLock({ $0 != nil }) {}
    return replies.withLock { $0 }
  }

  private static func reply(to command: UInt8, _ body: [UInt8], among known: [[UInt8]]) -> [UInt8] {
    // The driver looks for what an earlier input left loaded, and each input must stand alone.
    let isSweep = command == 0x7A && [0x80, 2].contains { body.starts(with: [0, 0, 0, 1, $0]) }
    let known = isSweep ? [[command, 0x80, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0]] : known
    // A warning would only make the driver wait, and ask again.
    let part = known.first { $0.count >= 7 && $0[0] == command && $0[5] != 9 } ?? [command, 0x80, 1, 0, 0, 0, 0]
    return part[1...2] + Fields.bytes(of: UInt32(part.count + 3)) + part[3...]
  }
}
