import EnclaveTestSupport
import Testing

/// Whatever cuts a write short leaves the old wallet or the new one, whole, and no plaintext.
struct WalletInterruptionTests {
  /// Each puts the contents of the file `seed` in the wallet disk/w. All but `update` make the recovery key disk/r.
  static let commands = [
    "create disk/w seed --require none --recovery-out disk/r --force", "update disk/w seed",
    "rekey disk/w --recovery-out disk/r",
    "restore w disk/w --recovery-file recovery --require none --recovery-out disk/r --force",
  ]

  @Test(arguments: commands + ["create disk/w seed --require none --recovery-out disk/r"])
  func killedAtEachTPMCommandAndFileStep(command: String) throws {
    try Workbench().ok(part("wallet_killed.py", command))
  }

  @Test(.needsMounts, arguments: commands)
  func aFullDisk(command: String) throws {
    try Workbench().ok("unshare -Urm " + part("wallet-full-disk.sh", command))
  }
}
