import EnclaveCrypto
import Glibc

/// The leak check takes a thread's own state for lost if threads end during the exit: it can miss one while it lists
/// them, and libcrypto frees nothing for a thread that ends after its exit handler.
enum LeakCheck {
  static let letIdleThreadsEndFirst: Void = {
    guard getenv("LSAN_OPTIONS") != nil else { return }
    // Exit handlers run in reverse, so libcrypto must have set its own by now.
    _ = try? SecretBytes.random(count: 1)
    // Dispatch keeps an idle thread longest, for five seconds.
    atexit { sleep(7) }
  }()
}
