import EnclaveCrypto
import EnclaveSystem

/// The right to talk to one TPM, held until this object goes away.
///
/// Threads of one process queue in order. An unmanaged TPM is locked against other processes too, because it has
/// three slots for everyone, and a handle there can come to name another process's key.
final class TPMTurn: Sendable {
  private struct Queues {
    var nextTicket: UInt64 = 0
    var tickets: [TPMAddress: [UInt64]] = [:]
  }

  /// A place in the queue, given up when it goes away.
  private final class Place: Sendable {
    let address: TPMAddress
    let ticket: UInt64

    init(_ address: TPMAddress) {
      self.address = address
      ticket = queues.withLock { queues in
        queues.nextTicket += 1
        queues.tickets[address, default: []].append(queues.nextTicket)
        return queues.nextTicket
      }
    }

    deinit {
      queues.withLock { queues in
        let others = queues.tickets[address, default: []].filter { $0 != ticket }
        queues.tickets[address] = others.isEmpty ? nil : others
      }
    }
  }

  private static let queues: Monitor<Queues> = Monitor(Queues())

  private let lock: FileLock?
  private let place: Place
  /// Whether the last holder was cut off, and may have left handles behind.
  let followsInterruption: Bool

  init(_ address: TPMAddress, timeout: Duration) throws {
    let deadline = Deadline(after: timeout)
    let place = Place(address)
    let lock = address.isManaged ? nil : try address.openLock()
    let isFirst = try Self.queues.waitUnlessCancelled(until: deadline) {
      $0.tickets[address]?.first == place.ticket ? true : nil
    }
    guard isFirst == true, try lock?.acquire(until: deadline) != false else {
      throw EnclaveError(
        .timedOut, "The TPM at \(address) did not come free within \(timeout).",
        hint: "Another operation is holding it, or it has stopped answering. Try again, or allow a longer timeout.")
    }
    self.place = place
    self.lock = lock
    followsInterruption = lock?.isMarked ?? false
    lock?.isMarked = true
  }

  var isWanted: Bool {
    Self.queues.withLock { $0.tickets[place.address, default: []].count > 1 } || lock?.isWanted == true
  }

  /// Records that no handle of ours is left in the TPM.
  func finishCleanly() { lock?.isMarked = false }
}
