import EnclaveAge
import EnclaveCoding
import EnclavePKI
import EnclaveSystem
import Glibc

/// A kind of file that cannot be made again, and so is never overwritten, except by its like where that is the task.
///
/// Each is known by its start alone, since a damaged one may yet be repaired.
package enum IrreplaceableFile: String, CaseIterable, Sendable {
  case wallet = "a wallet"
  case backup = "a backup"
  case vaultFile = "part of a vault"
  case registry = "a verifier's registry"
  case keychain = "a keychain"
  case journal = "a database's journal"
  case recoveryKey = "a recovery key"
  case key = "a TPM key"
  case pluginIdentity = "a TPM key, as an age identity"
  case passcodeRecord = "the record of a passcode"
  case attestationKey = "an attestation key"
  case simulatorState = "a software TPM's state"
  case presenceKey = "the presence service's key"
  case lockoutPassword = "what may be a TPM's lockout password"

  private static let examinedLength: Int = 1 << 20
  private static let journalMagic: [UInt8] = [0xD9, 0xD5, 0x05, 0xF9, 0x20, 0xA1, 0x63, 0xD7]
  /// libtpms's mark for all that a TPM keeps, which follows swtpm's two headers and a version.
  private static let simulatorMagic: [UInt8] = [0xAB, 0x36, 0x47, 0x23]

  /// Nil if the file is of no such kind. One that cannot be read may be of any, and so is an error.
  package init?(at path: String) throws {
    guard let status = Files.status(of: path), status.isRegularFile, status.st_size > 0 else { return nil }
    guard access(path, R_OK) == 0 else {
      // A descriptor such as /dev/stdout is written to, and its file is not replaced.
      if path.hasPrefix("/dev/") || path.hasPrefix("/proc/") { return nil }
      throw Self.refusal(of: path, holding: "something that this user cannot read")
    }
    let file = try FileDescriptor.open(path)
    defer { file.close() }
    let start = try file.readSecret(count: min(status.st_size, Self.examinedLength))
    // A copy may have been saved as UTF-16, and a key that was appended to such a note stands as it was.
    let text = start.asUTF8().text
    let readings = text == start ? [start] : [start, text]
    let found = try Self.allCases.first { kind in try readings.contains { try kind.matches($0, at: path) } }
    guard let found else { return nil }
    self = found
  }

  // The file may be a plaintext, of which a parser would leave copies, so none sees it before its mark has been found.
  private func matches(_ start: SecretBytes, at path: String) throws -> Bool {
    switch self {
    case .wallet: start.hasAgeStanza(startingWith: FormatMark.walletStanza)
    case .backup: start.hasAgeStanza(startingWith: "\(ScryptPassphrase.stanzaType) ")
    case .vaultFile:
      [FormatMark.vaultRecord, FormatMark.vaultRevision, FormatMark.rememberedVault].contains {
        start.contains($0, within: $0.utf8.count)
      }
    case .registry: start.isDatabase(of: FormatMark.registry)
    case .keychain: start.isDatabase(of: FormatMark.keychain)
    case .journal: start.has(Self.journalMagic, at: 0)
    case .recoveryKey:
      start.contains(X25519Identity.prefix, within: 4096)
        || (try? X25519Identity.all(in: Files.readSecret(path))) != nil
    case .key: start.holdsBlock(TSS2Key.pemLabel)
    case .pluginIdentity:
      start.contains(FormatMark.pluginIdentity) || start.contains(FormatMark.pluginIdentity.lowercased())
    case .passcodeRecord: start.holdsBlock(FormatMark.passcodeRecord)
    case .attestationKey: start.holdsBlock(FormatMark.attestationKey)
    case .simulatorState: start.has(Self.simulatorMagic, at: 18)
    case .presenceKey: try start.isPresenceKey()
    // It has no mark, since other tools read it.
    case .lockoutPassword: start.isOurLockoutPassword
    }
  }
}

extension Home {
  /// Starts a file that a user named. Not even with `replacing` does it destroy what cannot be made again.
  package func output(at path: String, mode: mode_t, replacing: Bool, as kind: IrreplaceableFile? = nil) throws
    -> AtomicFile
  {
    try requireWritable(path, as: kind)
    return try AtomicFile(path: path, mode: mode, replacing: replacing)
  }

  /// `kind` is what will be written, which may take the place of its like.
  package func requireWritable(_ path: String, as kind: IrreplaceableFile? = nil) throws {
    try IrreplaceableFile.requireNone(at: path, but: kind)
    try requireApartFromKeys(path)
  }

  package func requireApartFromKeys(_ path: String) throws {
    guard let place = placesOfKeys.first(where: { Files.isInside(path, folder: $0) }) else { return }
    throw EnclaveError(
      .invalidArgument, "The path \(path.printable) leads into \(place.printable), where writing could destroy a key.",
      hint: "Choose a place outside the home.")
  }
}

extension IrreplaceableFile {
  /// The part of `Home.requireWritable` that holds where there is no home.
  package static func requireNone(at path: String, but kind: IrreplaceableFile? = nil) throws {
    guard let found = try IrreplaceableFile(at: path), found != kind else { return }
    throw refusal(of: path, holding: found.rawValue)
  }

  package static func refusal(of path: String, holding content: String) -> EnclaveError {
    EnclaveError(
      .alreadyExists, "The file \(path.printable) holds \(content), and was left alone.", cause: .irreplaceableFile,
      hint: "It is never replaced. Choose another name.")
  }
}

extension SecretBytes {
  fileprivate func hasAgeStanza(startingWith text: String) -> Bool {
    guard contains(Armor.beginning, within: 4096) else { return contains("\n-> \(text)", within: 128) }
    // The armor's first line tells even where the rest of the header is damaged. Base64 takes 3 bytes at a time.
    let opening = Array("age-encryption.org/v1\n-> \(text)".utf8)
    if contains(TextEncoding.base64.string(opening.dropLast(opening.count % 3)), within: 4096) { return true }
    var rest = self
    let stanzas = (try? AgeReader { rest.moveStart(into: $0) })?.stanzas ?? []
    return stanzas.contains { "\($0.type) ".hasPrefix(text) }
  }

  fileprivate func has(_ bytes: [UInt8], at offset: Int) -> Bool {
    withUnsafeBytes { $0.dropFirst(offset).starts(with: bytes) }
  }

  fileprivate func isDatabase(of application: Int32) -> Bool {
    let offsetOfApplication = 68
    return has(Array("SQLite format 3".utf8), at: 0) && has(Fields.bytes(of: application), at: offsetOfApplication)
  }

  fileprivate func holdsBlock(_ label: String) -> Bool {
    guard contains("BEGIN \(label)") else { return false }
    // Without any mark at its start, so that it is not taken for UTF-16.
    let blocks = withUnsafeBytes { try? PEMBlock.all(in: $0.drop { $0 >= 0x80 }) }
    return blocks?.contains { $0.label == label } ?? true
  }

  /// It has no mark: it is a version byte and a scalar, and the SHA-256 of both.
  fileprivate func isPresenceKey() throws -> Bool {
    let bodyLength = 33
    guard count == bodyLength + 32 else { return false }
    return try HashAlgorithm.sha256.hash(secret: prefix(bodyLength)) == dropFirst(bodyLength)
  }
}
