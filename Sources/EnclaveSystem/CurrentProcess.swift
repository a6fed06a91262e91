internal import CEnclaveSystem

/// Settings of this process as a whole. They are for programs: a library has no business changing them.
package enum CurrentProcess {
  /// Keeps secrets out of core files. Programs that this one starts are not affected.
  package static func forbidCoreDumps() {
    // Only a sandbox that filters prctl can refuse, and that is no reason to deny the user a key.
    _ = enclave_forbid_dumps()
  }
}
