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
  case recoveryKey = "a recovery key"
  case key = "a TPM key"

  private static let examinedLength: Int = 1 << 20

  /// Nil if the file is of no such kind.
  init?(at path: String) {
    guard let status = Files.status(of: path), status.isRegularFile, let file = try? FileDescriptor.open(path) else {
      return nil
    }
    defer { file.close() }
    let start = SecretBytes(count: min(status.st_size, Self.examinedLength)) { _ = try? file.read(into: $0) }
    guard let kind = Self.allCases.first(where: { $0.matches(start, at: path) }) else { return nil }
    self = kind
  }

  // The file may be a plaintext, of which a parser would leave copies, so none sees it before its mark has been found.
  private func matches(_ start: SecretBytes, at path: String) -> Bool {
    switch self {
    case .wallet: start.hasAgeStanza(startingWith: FormatMark.walletStanza)
    case .backup: start.hasAgeStanza(startingWith: "\(ScryptPassphrase.stanzaType) ")
    case .vaultFile:
      [FormatMark.vaultRecord, FormatMark.vaultRevision, FormatMark.rememberedVault].contains {
        start.contains($0, within: $0.utf8.count)
      }
    case .registry: start.isDatabase(of: FormatMark.registry)
    case .recoveryKey:
      start.contains(X25519Identity.prefix, within: 4096)
        || (try? X25519Identity.all(in: Files.readSecret(path))) != nil
    // A key can be appended to a note in UTF-16, and is then read as it stands.
    case .key: start.holdsTPMKey || start.asUTF8().text.holdsTPMKey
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
    if let found = IrreplaceableFile(at: path), found != kind { throw refusal(of: path, holding: found.rawValue) }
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
    var rest = self
    let stanzas = (try? AgeReader { rest.moveStart(into: $0) })?.stanzas ?? []
    return stanzas.contains { "\($0.type) ".hasPrefix(text) }
  }

  fileprivate func isDatabase(of application: Int32) -> Bool {
    let offsetOfApplication = 68
    return withUnsafeBytes {
      $0.starts(with: "SQLite format 3".utf8)
        && $0.dropFirst(offsetOfApplication).starts(with: Fields.bytes(of: application))
    }
  }

  fileprivate var holdsTPMKey: Bool {
    guard contains("BEGIN \(TSS2Key.pemLabel)") else { return false }
    // Without any mark at its start, so that it is not taken for UTF-16.
    let blocks = withUnsafeBytes { try? PEMBlock.all(in: $0.drop { $0 >= 0x80 }) }
    return blocks?.contains { $0.label == TSS2Key.pemLabel } ?? true
  }
}
