import EnclaveCoding
import EnclaveSystem

extension Enclave {
  /// Locks are taken in one order: the TPM's, the home's, the tokens'. Nobody is prompted while any is held.
  package func whileLocked<Value>(_ path: String, _ body: () throws -> Value) throws -> Value {
    try FileLock.holding(path, timeout: timeout, body)
  }

  func withHomeLocked<Value>(_ body: () throws -> Value) throws -> Value {
    try Files.createDirectory(paths.store)
    return try whileLocked(paths.passcodeLock, body)
  }
}
