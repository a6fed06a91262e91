import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials
import Glibc

extension Enclave {
  /// Lends `body` this TPM with an empty home, and then removes that home and its passcode's indices.
  ///
  /// The home lies inside this one, so that its record outlasts a kill or a power cut, and the next call can remove what
  /// is left in the TPM. `context` is for the owner password.
  package func withThrowawayHome<Value>(
    presenceSocket: String, context: AuthenticationContext?, _ body: (Enclave) throws -> Value
  ) throws -> Value {
    let address = try address()
    let runtime = try TemporaryFolder(in: runtimeDirectory())
    func opening(_ name: String) throws -> Enclave {
      let home = try Home("\(paths.throwawayHomes)/\(name)")
      return Enclave(
        tpm: address.tcti, home: home.path, presenceSocket: presenceSocket, timeout: timeout,
        privateRuntimeDirectory: runtime.path, paths: home, backend: .tpm(address))
    }
    try Files.createDirectory(paths.store)
    return try Files.whileLocked(folderOf: paths.throwawayHomes, timeout: timeout) {
      try Files.createDirectory(paths.throwawayHomes)
      defer { withExtendedLifetime(runtime) { _ = rmdir(paths.throwawayHomes) } }
      for name in try Files.list(paths.throwawayHomes) { try opening(name).discard(Credentials(context)) }
      let throwaway = try opening(Files.randomName())
      try Files.createDirectory(throwaway.home)
      let outcome = Result { try body(throwaway) }
      try throwaway.discard(Credentials(context))
      return try outcome.get()
    }
  }

  /// Locks the home, and returns whether the TPM then refuses a copy of the token. That spends no try.
  package func lockRevokesCopies() throws -> Bool {
    try withUnlocker(Credentials(nil)) { unlocker in
      guard let copy = try unlocker.tokens[.unlocked], try unlocker.lock() == .inForce else { return false }
      try unlocker.tokens.put(copy, as: .unlocked, for: nil)
      defer { try? unlocker.tokens.remove(.unlocked) }
      return try !unlocker.holdsWorking(.unlocked)
    }
  }

  /// A home whose passcode is in another TPM stays, for a run on that one.
  private func discard(_ credentials: Credentials) throws {
    do {
      if let record = try PasscodeRecord.read(from: self) {
        let wasHere = try withTPM(credentials) { tpm in
          guard try record.belongs(to: tpm) else { return false }
          try record.destroy(in: self, tpm, credentials)
          return true
        }
        guard wasHere else { return }
      }
    } catch let error as EnclaveError {
      throw error.prefixed("A self-test's passcode is still in the TPM, and the next self-test will remove it.")
    }
    try? FileManager.default.removeItem(atPath: home)
  }
}
