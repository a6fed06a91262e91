import EnclaveCoding
import EnclaveSystem

extension Diagnosis {
  /// Adds a finding for each vault key that the home remembers. Nothing there says where its vault is, so each goes by
  /// the name of its file, which is that of the vault's record.
  package func examineRememberedVaults() throws {
    let folder = enclave.paths.rememberedVaults
    try checking("remembered vaults") {
      guard try Files.exists(folder) else { return }
      for name in try Files.list(folder) where name.hasSuffix(".key") {
        let (path, subject) = ("\(folder)/\(name)", "remembered vault \(name.prefix(16))")
        do {
          let file = try Files.readStored(path, limit: 1 << 20)
          let remembered = try RememberedKey(file, for: Vault(path: path, enclave: enclave))
          var device = remembered.device
          device.owner = "its TPM key"
          let finding = try finding(for: device, subject)
          if finding != nil, device.needsNobody { _ = try remembered.open(context: nil) }
          add(finding)
        } catch let error as EnclaveError {
          let isLasting = ![.unavailable, .timedOut, .inputOutput].contains(error.code)
          let hint = "The passphrase still opens the vault. Remember it again, or delete \(path.printable)."
          add(Finding(subject, isLasting ? error.leading(hint: hint) : error))
        }
      }
    }
  }
}
