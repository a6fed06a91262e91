import EnclaveAge
import EnclaveCoding
import EnclaveSystem
import FoundationEssentials
import Glibc
import TPMEnclave

/// `AGE-PLUGIN-ENCLAVE-1…`: a key, and where it was kept. docs/reference/formats.md describes it.
///
/// It never names a TCTI, since one of those can run a program or send the TPM's commands elsewhere.
struct PluginIdentity {
  private enum Tag {
    static let key: UInt8 = 1
    static let name: UInt8 = 2
    static let home: UInt8 = 3
    static let simulator: UInt8 = 4
  }

  private static let encoding: Bech32 = Bech32(name: "age-plugin-enclave-")
  private static let format: RecordFormat = RecordFormat(version: 1)
  private static let simulator: String = "simulator"

  private let stored: EnclaveKey

  var publicKey: P256PublicKey { stored.publicKey }

  init(_ key: EnclaveKey) { stored = key }

  init(parsing text: String) throws {
    stored = try RecordFormat.reading("The identity", remedy: "Write it again from its key.", cause: .damagedIdentity) {
      guard let record = Self.encoding.bytes(in: text) else {
        throw EnclaveError(.malformedInput, "It is not sound Bech32 that starts with AGE-PLUGIN-ENCLAVE-1.")
      }
      var fields = try Self.format.decode(record).fields
      let data = try fields.take(Tag.key)
      let name = fields.takeIfPresent(Tag.name).map { String(decoding: $0, as: UTF8.self).printable }
      let (home, simulator) = (try fields.takeText(Tag.home), try fields.takeNumber(Tag.simulator))
      try fields.finish()
      guard home.hasPrefix("/"), simulator <= 1 else { throw Fields.malformed }
      // The environment has its say only once the key is needed, so a bad variable fails no other file.
      let enclave = try Enclave.open(tpm: simulator == 1 ? Self.simulator : "device:/dev/tpmrm0", home: home)
      return try enclave.key(dataRepresentation: data).moved(to: enclave, named: name)
    }
    try stored.require(.agree)
  }

  func text() throws -> String {
    var fields = Fields()
    fields.put(Tag.key, Array(stored.dataRepresentation))
    fields.put(Tag.name, stored.name.map { Array($0.utf8) })
    fields.put(Tag.home, Array(stored.enclave.home.utf8))
    fields.put(Tag.simulator, number: isInSimulator ? 1 : 0)
    return Self.encoding.text(for: try Self.format.encode(fields), uppercase: true)
  }

  /// The key in its own home, or in the usual one if that is gone or is another user's.
  func key() throws -> EnclaveKey {
    var status = stat()
    let isAtHome = stat(stored.enclave.home, &status) == 0 && status.st_uid == geteuid()
    if !isAtHome, Environment.value("ENCLAVE_HOME")?.hasPrefix("/") == false {
      throw EnclaveError(
        .unavailable, "ENCLAVE_HOME is a relative path, and age starts its plugins in another folder.",
        hint: "Make it absolute.")
    }
    let enclave = try Enclave.open(
      tpm: isInSimulator ? Self.simulator : nil, home: isAtHome ? stored.enclave.home : nil, mayBeAgent: false)
    return stored.moved(to: enclave, named: stored.name)
  }

  private var isInSimulator: Bool { stored.enclave.tpm == Self.simulator }
}

extension P256PublicKey {
  /// The `age1tag1…` recipient, to which age 1.3 or later encrypts with no plugin.
  ///
  /// Only a key whose usage includes `agree` can decrypt the result.
  public var ageRecipient: String { TaggedStanza.recipientFormat.text(for: Array(compressedRepresentation)) }
}

extension EnclaveKey {
  /// The text of an identity file, with which `age -d -i FILE` decrypts through `age-plugin-enclave`.
  ///
  /// It holds the key's `dataRepresentation`, so it works even after the key is deleted from its store. Making it needs
  /// no TPM. A key that only signs is refused with `invalidArgument`.
  public func ageIdentity() throws -> String {
    try enclave.requireOwnHome()
    try require(.agree)
    return """
      # key: \(description)
      # recipient: \(publicKey.ageRecipient)
      \(try generations.map { try PluginIdentity($0.alone()).text() }.joined(separator: "\n"))

      """
  }
}

// The causes for which a front end may have a hint of its own.
extension EnclaveError.Cause {
  package static let damagedIdentity: Self = Self("damaged-identity")
  package static let damagedRecipient: Self = Self("damaged-recipient")
  package static let ageCannotAsk: Self = Self("age-cannot-ask")
}
