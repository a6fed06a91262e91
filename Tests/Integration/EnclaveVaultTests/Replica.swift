import EnclaveTestSupport
import EnclaveTesting
import EnclaveVault
import Foundation

/// A TPM, a home, and a copy of the vault.
struct Replica {
  let tpm: SoftwareTPM
  let scratch: Scratch
  var path: String { scratch.file("vault") }

  init() throws { (tpm, scratch) = (try SoftwareTPM(), try Scratch()) }

  /// A vault under the passphrase "one" with the notes "a" and "b".
  static func withVault() throws -> Replica {
    let replica = try Replica()
    try replica.vault("one").blocking.create(hint: "a number")
    for name in ["a", "b"] { try replica.put("first \(name)", name, "one") }
    return replica
  }

  func vault(_ passphrases: String..., context: AuthenticationContext? = nil) -> Vault {
    vault(passphrases, context: context)
  }

  func vault(_ passphrases: [String], context: AuthenticationContext? = nil) -> Vault {
    let vault = Vault(
      path: path, enclave: tpm.enclave, passphrases: passphrases.map { SecretBytes($0) }, context: context,
      workFactor: 4)
    return vault
  }

  @discardableResult
  func put(_ text: String, _ name: String, _ passphrases: String...) throws -> Vault.Revision {
    try vault(passphrases).blocking.put(Data(text.utf8), as: name)
  }

  func get(_ name: String, _ passphrases: String..., revision: String? = nil) throws -> String {
    String(decoding: try vault(passphrases).blocking.get(name, revision: revision), as: UTF8.self)
  }

  func change(_ old: String..., to new: String) throws {
    try vault(old).blocking.changePassphrase(to: SecretBytes(new))
  }

  /// As a sync tool that only adds files does.
  func receive(from other: Replica) throws { _ = try run(["cp", "-rnT", other.path, path]).succeeded() }

  func copy() throws -> Replica {
    let other = try Replica()
    try other.receive(from: self)
    return other
  }

  /// The vault's files, relative to it.
  func files(_ suffix: String = "") throws -> [String] {
    try run(["find", path, "-type", "f", "-name", "*\(suffix)", "-printf", "%P\\n"]).text.split(separator: "\n").map(
      String.init
    ).sorted()
  }

  /// What each note's current revisions hold.
  func state(_ passphrases: String...) throws -> [String: [String]] {
    let vault = vault(passphrases).blocking
    return try vault.list().notes.reduce(into: [:]) { state, note in
      state[note.name] = try note.current.map {
        $0.isDeletion ? "(deleted)" : String(decoding: try vault.get(note.name, revision: $0.id), as: UTF8.self)
      }.sorted()
    }
  }

  /// The files that `body` adds.
  func added(by body: () throws -> Void) throws -> [String] {
    let before = try files()
    try body()
    return try files().filter { !before.contains($0) }
  }

  /// Changes a file, and with `renaming` gives it the name that fits its new content.
  func tamper(_ file: String, renaming: Bool, _ change: (inout Data) -> Void) throws {
    var content = try scratch.read("vault/\(file)")
    change(&content)
    let old = URL(filePath: "\(path)/\(file)")
    try FileManager.default.removeItem(at: old)
    let name = try "\(HashAlgorithm.sha256.hash(content).hex).\(old.pathExtension)"
    try content.write(to: renaming ? old.deletingLastPathComponent().appending(path: name) : old)
  }
}
