import EnclaveCoding
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

/// A key as it is stored: a `TSS2 PRIVATE KEY` block that other tools can read, then an `ENCLAVE KEY` block.
/// docs/reference/formats.md describes it.
struct KeyFile: Sendable {
  struct Origin: OptionSet {
    let rawValue: UInt32

    static let adopted: Origin = Origin(rawValue: 1)
    static let softwareTPM: Origin = Origin(rawValue: 2)
  }

  private enum Tag {
    static let origin: UInt8 = 3
    static let earlier: Range<UInt8> = 32..<96
  }

  static let maximumLength: Int = 1 << 20
  private static let label: String = "ENCLAVE KEY"
  static let mostEarlierKeys: Int = Tag.earlier.count
  private static let format: RecordFormat = RecordFormat(
    version: 1, laterFields: [KeyGuards.Tag.boot: 2, KeyGuards.Tag.importParent: 2, Tag.earlier.lowerBound: 2])

  let blob: KeyBlob
  let publicKey: P256PublicKey
  let parent: StorageParent
  let origin: Origin
  let guards: KeyGuards
  /// Whether an adopted key has a password, used as the tool that made it uses it.
  let hasForeignPassword: Bool
  /// The keys that this one was rotated from, newest first. In one file with it, a rotation is one atomic write.
  let earlier: [KeyFile]
  let encoded: Data
  private let writtenParent: UInt32

  /// `writtenParent` is the parent that an adopted file named, kept so that its own tool can still load it.
  init(
    blob: KeyBlob, parent: StorageParent, origin: Origin, guards: KeyGuards,
    writtenParent: UInt32? = nil, hasForeignPassword: Bool = false, earlier: [KeyFile] = []
  ) throws {
    let standard = try TSS2Key(
      emptyAuth: !hasForeignPassword && !guards.rules.hasPassword, parent: writtenParent ?? parent.handle,
      publicArea: blob.publicArea.bytes,
      privateArea: blob.privateArea
    ).der()
    var fields = Fields()
    parent.put(into: &fields)
    guards.put(into: &fields)
    fields.put(Tag.origin, number: origin.rawValue)
    for (tag, key) in zip(Tag.earlier, earlier) { fields.put(tag, Array(key.encoded)) }
    // Reading it back proves, before anyone relies on the key, that its file will open.
    try self.init(standard: standard, record: Self.format.encode(fields, companion: standard))
  }

  /// The same key, with other earlier ones.
  func with(earlier: [KeyFile]) throws -> KeyFile {
    try KeyFile(
      blob: blob, parent: parent, origin: origin, guards: guards, writtenParent: writtenParent,
      hasForeignPassword: hasForeignPassword, earlier: earlier)
  }

  init(_ input: some DataProtocol, describedAs subject: String) throws {
    try Self.requireWithinLimit(input, subject)
    self = try RecordFormat.reading(subject, remedy: "Restore it from a backup.") {
      let blocks = try PEMBlock.all(unwrapping: input)
      let labels = blocks.map(\.label)
      guard labels != [TSS2Key.pemLabel] else {
        throw EnclaveError(
          .malformedInput, "It has no \(Self.label) block; another tool's key has to be adopted first.",
          cause: .foreignKeyFile)
      }
      // A later version may have other blocks, and must still be refused by name.
      guard let standard = blocks.first, let record = blocks.last, record.label == Self.label else {
        throw EnclaveError(.malformedInput, "It does not end with an \(Self.label) block.")
      }
      let file = try KeyFile(standard: standard.bytes, record: record.bytes)
      guard labels == [TSS2Key.pemLabel, Self.label] else {
        throw EnclaveError(.malformedInput, "It holds more than one key.")
      }
      return file
    }
  }

  private init(standard: [UInt8], record: [UInt8]) throws {
    var fields = try Self.format.decode(record, companion: standard).fields
    let key = try TSS2Key(der: standard)
    blob = try KeyBlob(publicArea: PublicArea(bytes: key.publicArea), privateArea: key.privateArea)
    publicKey = try blob.publicArea.p256PublicKey()
    parent = try StorageParent(taking: &fields)
    origin = Origin(rawValue: try fields.takeNumber(Tag.origin))
    guards = try KeyGuards(taking: &fields)
    hasForeignPassword = !key.emptyAuth && !guards.rules.hasPassword
    writtenParent = key.parent
    earlier = try Tag.earlier.prefix(while: fields.has).map {
      try KeyFile(fields.take($0), describedAs: "An earlier key")
    }
    guard earlier.allSatisfy(\.earlier.isEmpty) else { throw Fields.malformed }
    try fields.finish()
    encoded = Data(
      (PEMBlock(label: TSS2Key.pemLabel, bytes: standard).text + PEMBlock(label: Self.label, bytes: record).text).utf8)
    try requireConsistent()
  }

  /// The one key in another tool's file, in PEM or DER, or nil if the file is one of ours.
  static func foreignKey(in input: Data, describedAs subject: String) throws -> TSS2Key? {
    try requireWithinLimit(input, subject)
    guard !input.allSatisfy(\.isWhiteSpace) else {
      throw EnclaveError(
        .malformedInput, "\(subject) is empty.", hint: "If it comes from a variable, check that the variable is set.")
    }
    let blocks = try PEMBlock.all(unwrapping: input)
    if blocks.isEmpty, let key = try TSS2Key(unarmored: input) { return key }
    if blocks.contains(where: { $0.label == label }) { return nil }
    try TSS2Key.refuseOlderFormats(among: blocks)
    let keys = blocks.filter { $0.label == TSS2Key.pemLabel }
    guard let key = keys.first, keys.count == 1 else {
      throw EnclaveError(
        .malformedInput, "\(subject) holds \(keys.isEmpty ? "no" : "more than one") \(TSS2Key.pemLabel) block.",
        hint: keys.isEmpty
          ? "Only a key that is in this TPM already can be adopted. A software key has to be wrapped for it, and imported."
          : "Put each key in a file of its own.")
    }
    return try TSS2Key(der: key.bytes)
  }

  static func requireAdoptable(_ area: PublicArea) throws {
    let hint = "Use it with the tool that made it."
    _ = try area.p256PublicKey()
    guard area.attributes.contains(.userWithAuth) else {
      throw EnclaveError(.malformedInput, "The key is guarded by another tool's policy.", hint: hint)
    }
    guard !KeyUsage(area).isEmpty else {
      throw EnclaveError(
        .malformedInput, "The key is restricted, or fixed to a scheme other than ECDSA and ECDH.", hint: hint)
    }
  }

  /// What we show and do rests on the description, so it must add up to what the TPM enforces.
  private func requireConsistent() throws {
    let area = blob.publicArea
    guard Origin([.adopted, .softwareTPM]).isSuperset(of: origin) else { throw Fields.malformed }
    if origin.contains(.adopted), guards.policy == nil, guards.accessControl == .privateKeyUsage {
      return try Self.requireAdoptable(area)
    }
    let usage = KeyUsage(area)
    guard !usage.isEmpty, !hasForeignPassword, !origin.contains(.adopted),
      case let expected = try guards.publicArea(usage: usage), area.nameAlgorithm == .sha256,
      area.attributes == expected.attributes, area.authPolicy == expected.authPolicy
    else { throw EnclaveError(.malformedInput, "Its access control is not the one that the TPM enforces.") }
  }

  private static func requireWithinLimit(_ input: some DataProtocol, _ subject: String) throws {
    guard input.count <= maximumLength else {
      throw EnclaveError(.inputTooLarge, "\(subject) is over 1 MiB, which no key is.", hint: "Check that it is a key.")
    }
  }
}
