import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

@testable import EnclaveSystem
@testable import EnclaveVault
@testable import TPMEnclave

/// A vault's files, as whoever syncs them may leave them, and as a holder of the passphrase could write them.
struct VaultEntries {
  private let key = SecretBytes([UInt8](filler: 1))
  private let recordID = [UInt8](filler: 2)
  private let salt = [UInt8](filler: 3)
  private let home: ScratchHome

  init() throws { home = try ScratchHome() }

  func all() throws -> [FuzzEntry] { try records() + revisions() + [rememberedKey(), heldToken()] }

  private func rememberedKey() throws -> FuzzEntry {
    let vault = Vault(path: home.enclave.home, enclave: home.enclave)
    let device = try home.enclave.key(dataRepresentation: Samples().keyFiles()[0].encoded)
    let seed = try RememberedKey.encode(key, under: device, autoLock: .seconds(60))
    return FuzzEntry("remembered key", seeds: [seed]) { input in
      let found = try RememberedKey(Data(input), for: vault).authenticated(by: key)
      try demand("only what was written is authentic") { found.autoLock == .seconds(60) }
    }
  }

  private func heldToken() -> FuzzEntry {
    let seeds = [nil, .seconds(60)].map { VolatileRecord(key, lifetime: $0).stored.octets }
    return FuzzEntry("held token", seeds: seeds) { input in
      guard let record = try VolatileRecord(SecretBytes(input), from: "it") else { throw unfitInput }
      try demand("its times are read as they were written") {
        try VolatileRecord(record.stored, from: "it")?.end == record.end && record.remaining ?? .zero >= .zero
      }
    }
  }

  /// Stores `content` with the digest that a file's name gives.
  private func stored(_ content: [UInt8]) throws -> HashedFile {
    try home.write(content, to: "file")
    return HashedFile(vault: home.enclave.home, name: "file", digest: try HashAlgorithm.sha256.hash(content))
  }

  private static func encoding(_ values: [UInt8: [UInt8]]) throws -> [UInt8] {
    var fields = Fields()
    for (tag, value) in values { fields.put(tag, value) }
    return try fields.encoded()
  }

  private func records() throws -> [FuzzEntry] {
    let seeds = try [[], [UInt8](filler: 4) + .init(filler: 5)].map {
      try Self.encoding([1: .init(filler: 0, 8), 2: "hint".octets, 3: salt, 4: [0, 0, 0, 1], 5: $0])
    }
    return [
      FuzzEntry("record", seeds: try seeds.map(sealedRecord)) { input in
        let record = try Record(stored(input))
        try demand("a record's heading has one encoding") {
          try input.starts(with: FileHeading.record.encode(FileHeading.record.decode(input).fields))
        }
        _ = try record.keys(under: key)
      },
      FuzzEntry("sealed record", seeds: seeds) { input in
        let record = try Record(stored(sealedRecord(input)))
        try demand("a record gives a key for itself and each ancestor") {
          try record.keys(under: key).map { Set($0.keys) } == Set(record.ancestors + [record.identifier])
        }
      },
    ]
  }

  private func sealedRecord(_ input: [UInt8]) throws -> [UInt8] {
    var fields = try Fields(decoding: input[...])
    let heading = try FileHeading.record.encode(fields)
    let wrapper = try OneTimeKey(from: key, salt: fields.takeIfPresent(3) ?? [], purpose: "enclave-vault ancestors")
    return try heading + wrapper.seal(fields.takeIfPresent(5) ?? [], authenticating: heading) + .init(filler: 0)
  }

  private func revisions() throws -> [FuzzEntry] {
    let (label, body) = ([UInt8](filler: 0, 8) + "note".octets, "body".octets)
    var headings = try [(1, []), (2, [1]), (3, [1]), (4, [2, 3])].map { (id: UInt8, parents: [UInt8]) in
      let parents = parents.flatMap { [UInt8](filler: $0, 16) }
      return try Self.encoding([1: recordID, 3: .init(filler: id, 16), 4: parents, 5: [0], 6: salt])
    }
    let pruned = [UInt8](filler: 1, 16)
    headings.append(
      try Self.encoding([1: recordID, 3: .init(filler: 5, 16), 4: .init(filler: 4, 16), 5: [0], 6: salt, 9: pruned]))
    let history = headings.map { [UInt8](parts: $0, label, body) }
    let note = try RevisionFile.note("note", under: key)
    return [
      FuzzEntry("revision", seeds: try headings.map { try sealedRevision($0, label, body, in: note) }) { input in
        let revision = try read(input, in: note)
        let opened = try revision.body()
        try demand("only what was sealed opens") { revision.content.name == "note" && opened.octets == body }
      },
      FuzzEntry(
        "sealed revisions", seeds: history + [.init(parts: history[3], history[0], history[2], history[1], history[4])],
        check: checkHistory),
    ]
  }

  private func read(_ content: [UInt8], in note: [UInt8]) throws -> RevisionFile {
    try RevisionFile(stored(content), in: note, keys: [recordID: key]) { _ in unfitInput }
  }

  /// Fills in the note and the lengths, unless the input has its own.
  private func sealedRevision(_ input: [UInt8], _ label: [UInt8], _ body: [UInt8], in note: [UInt8]) throws -> [UInt8] {
    var fields = try Fields(decoding: input[...])
    let lengths = [label, body].map { Fields.bytes(of: UInt32($0.count)) }
    for (tag, fitting) in zip([2, 7, 8] as [UInt8], [note] + lengths) {
      fields.put(tag, fields.takeIfPresent(tag) ?? fitting)
    }
    var probe = fields
    let heading = try FileHeading.revision.encode(fields, version: probe.takeIfPresent(9) == nil ? 1 : 2)
    let salt = fields.takeIfPresent(6) ?? []
    return try heading
      + zip(["name", "body"], [label, body]).flatMap {
        try OneTimeKey(from: key, salt: salt, purpose: "enclave-vault \($0)").seal($1, authenticating: heading)
      }
  }

  private func checkHistory(_ input: [UInt8]) throws {
    let parts = input.parts(inGroupsOf: 3)
    var history = NoteHistory(name: "note")
    for start in stride(from: 0, to: parts.count, by: 3) {
      let (label, body) = (parts[start + 1], parts[start + 2])
      let name = Array(label.dropFirst(8))
      let note = try RevisionFile.note(name.text, under: key)
      let file = try read(sealedRevision(parts[start], label, body, in: note), in: note)
      try demand("a revision holds what was sealed") {
        try file.content.name.octets == name && file.body().octets == body && file.revision.length == body.count
      }
      history.add(file, isUnderCurrentRecord: true)
    }
    try demand("a history lists a revision once, and before its parents") {
      var seen: Set<[UInt8]> = []
      return history.ordered.allSatisfy {
        seen.insert($0.content.identifier).inserted && seen.isDisjoint(with: $0.content.parents)
      }
    }
    try demand("nothing that was pruned is current") {
      history.heads.allSatisfy { !history.pruned.contains($0.content.identifier) }
    }
    _ = history.fault
  }
}
