import EnclaveCoding
import EnclaveSystem

extension Enclave {
  /// Locks are taken in one order: the TPM's, the home's, the tokens'. Nobody is prompted while any is held.
  package func whileLocked<Value>(_ path: String, _ body: () throws -> Value) throws -> Value {
    let lock = try FileLock(path: path)
    guard try lock.acquire(until: Deadline(after: timeout)) else {
      throw EnclaveError(
        .timedOut, "Another process kept the lock \(path.printable) for over \(timeout.inWords).",
        hint: "It may be stopped. Try again when it has finished.")
    }
    return try withExtendedLifetime(lock, body)
  }

  func withHomeLocked<Value>(_ body: () throws -> Value) throws -> Value {
    try Files.createDirectory(store)
    return try whileLocked("\(store)/.passcode.lock", body)
  }
}
