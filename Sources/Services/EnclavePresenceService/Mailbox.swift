import EnclaveSystem
import EnclaveTPMStructures

/// How other threads reach the loop.
final class Mailbox: Sendable {
  /// A user has one authentication at a time, so the user names it.
  enum Event: Sendable {
    case notice(user: UInt32, String)
    case finished(user: UInt32, Result<PresenceBinding, PresenceDenial>)
    case stop
  }

  /// Readable while there are events. It holds one byte at most, so posting never blocks.
  let bell: FileDescriptor
  private let clapper: FileDescriptor
  private let events: Monitor<[Event]> = Monitor([])

  init() throws { (bell, clapper) = try FileDescriptor.pipe() }

  deinit {
    bell.close()
    clapper.close()
  }

  func post(_ event: Event) {
    events.withLock { events in
      if events.isEmpty { try? clapper.write([UInt8(0)]) }
      events.append(event)
    }
  }

  func collect() -> [Event] {
    events.withLock { events in
      var byte: UInt8 = 0
      if bell.isReadyToRead { _ = try? withUnsafeMutableBytes(of: &byte, bell.read) }
      return exchange(&events, with: [])
    }
  }
}
