import EnclaveCommandLine
import EnclaveSystem
import TPMEnclave

// What a wallet's backup and a keychain's export share.
extension Parameter {
  static let backupDestination: Parameter = .flag(
    "--output", short: "-o", value: "BACKUP", "Write the backup here, or with '-' to standard output.",
    completion: .file
  ).required
  static let backupPasswordFile: Parameter = .secretFile("--backup-password-file", "the backup's password")
}

extension Arguments {
  /// The path of `-o`, once it is known to be neither irreplaceable nor a terminal that would get binary.
  func backupPath() throws -> String {
    let named = try value(of: .backupDestination)
    let path = named == "-" ? "/dev/stdout" : named
    if named != "-" { try requireWritable(path, as: .backup) }
    // Only a device is opened to see: the reader of a named pipe would take our closing it for the end.
    if Files.status(of: path)?.isCharacterDevice == true, !has(.armor) {
      let takesArmor = self.path.flags.contains { $0.name == Parameter.armor.name }
      try Output(self).refuseTerminal(takesArmor ? "Without --armor a backup is binary" : "An export is binary")
    }
    return path
  }

  func backupPassword(isNew: Bool, _ request: String) throws -> SecretBytes {
    let given = try secret(.backupPasswordFile)
    if isNew { warnIfUntypable(given, as: .backupPassword) }
    return try given ?? ask(for: .backupPassword, isNew: isNew, request, or: .backupPasswordFile)
  }
}
