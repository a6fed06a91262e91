import EnclaveAge
import EnclaveCoding
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

@testable import EnclaveAgePlugin
@testable import EnclaveWallet
@testable import TPMEnclave

/// Key files, the records beside them, and the formats that carry one.
struct KeyFileEntries {
  private let samples: Samples
  private let files: [KeyFile]
  private let home: ScratchHome
  private let key: EnclaveKey

  init() throws {
    (samples, home) = try (Samples(), ScratchHome())
    files = try samples.keyFiles()
    key = try home.enclave.key(dataRepresentation: files[0].encoded)
  }

  func all() throws -> [FuzzEntry] {
    try [text(), blocks(), foreign(), passcode(), attestation(), pluginIdentity(), walletStanza()]
  }

  private func text() -> FuzzEntry {
    FuzzEntry("key file", seeds: files.map { Array($0.encoded) } + [Array(files[0].encoded).text.wide]) {
      try Self.check(keyFile: $0)
    }
  }

  private func blocks() throws -> FuzzEntry {
    let seeds = try files.map { try PEMBlock.all(in: $0.encoded) }.map {
      [UInt8](parts: $0[0].bytes, $0[1].bytes.dropLast(32))
    }
    return FuzzEntry("key file behind its checksum", seeds: seeds) { input in
      let parts = input.parts(inGroupsOf: 2)
      let record = PEMBlock(label: "ENCLAVE KEY", bytes: try parts[1].checksummed(companion: parts[0]))
      try Self.check(keyFile: (PEMBlock(label: TSS2Key.pemLabel, bytes: parts[0]).text + record.text).octets)
    }
  }

  private static func check(keyFile input: [UInt8]) throws {
    let file = try KeyFile(input, describedAs: "It")
    try demand("a key file is read again as it was") {
      try KeyFile(file.encoded, describedAs: "It").encoded == file.encoded
    }
    try demand("a key file that is written anew holds the same key and rules") {
      let copy = try KeyFile(
        blob: file.blob, parent: file.parent, origin: file.origin, guards: file.guards,
        hasForeignPassword: file.hasForeignPassword)
      return copy.blob == file.blob && copy.parent == file.parent && copy.guards.policy == file.guards.policy
        && copy.guards.accessControl == file.guards.accessControl
    }
    try demand("the policy that a file claims is the one in its key") {
      file.guards.policy.map { $0.digest == file.blob.publicArea.authPolicy } ?? true
    }
  }

  private func foreign() throws -> FuzzEntry {
    let block = try PEMBlock.all(in: files[0].encoded)[0]
    return FuzzEntry("another tool's key file", seeds: [block.bytes, block.text.octets]) { input in
      guard let key = try KeyFile.foreignKey(in: Data(input), describedAs: "It") else { throw unfitInput }
      try demand("a TSS2 key survives being written") { try TSS2Key(der: key.der()) == key }
      let blob = try KeyBlob(publicArea: PublicArea(bytes: key.publicArea), privateArea: key.privateArea)
      try KeyFile.requireAdoptable(blob.publicArea)
    }
  }

  private func passcode() throws -> FuzzEntry {
    func body(_ record: PasscodeRecord) throws -> [UInt8] {
      var fields = Fields()
      record.parent.put(into: &fields)
      fields.put(5, record.passcode.encoded)
      return try [1] + fields.encoded()
    }
    let seed = try body(PasscodeRecord(passcode: samples.passcode, parent: samples.parent))
    return FuzzEntry("passcode record", seeds: [seed]) { input in
      try home.write(PEMBlock(label: "ENCLAVE PASSCODE", bytes: input.checksummed()).text.octets, to: "passcode.pem")
      let record = try PasscodeRecord.read(from: home.enclave)
      try demand("a passcode record has one encoding") { try record.map(body) == input }
    }
  }

  private func attestation() throws -> FuzzEntry {
    func body(_ blob: KeyBlob) throws -> [UInt8] {
      var fields = Fields()
      fields.put(1, blob.publicArea.bytes)
      fields.put(2, blob.privateArea)
      return try [1] + fields.encoded()
    }
    let name = "attestation/\(samples.parent.area.name.suffix(16).hex).pem"
    return FuzzEntry("attestation key record", seeds: [try body(files[0].blob)]) { input in
      try home.write(PEMBlock(label: "ENCLAVE ATTESTATION KEY", bytes: input.checksummed()).text.octets, to: name)
      let blob = try AttestationKeyFile(for: key).read()
      try demand("an attestation key's record has one encoding") { try blob.map(body) == input }
    }
  }

  private func pluginIdentity() throws -> FuzzEntry {
    let encoding = Bech32(name: "age-plugin-enclave-")
    let record = encoding.bytes(in: try PluginIdentity(key.moved(to: home.enclave, named: "key")).text()) ?? []
    return FuzzEntry("plugin identity", seeds: [record.dropLast(32)]) { input in
      let identity = try PluginIdentity(parsing: encoding.text(for: input.checksummed(), uppercase: true))
      try demand("an identity survives being written") {
        try PluginIdentity(parsing: identity.text()).publicKey == identity.publicKey
      }
    }
  }

  private func walletStanza() throws -> FuzzEntry {
    let wallet = Wallet(path: "\(home.enclave.home)/wallet", enclave: home.enclave)
    let length = Fields.bytes(of: UInt32(files[0].encoded.count))
    let body = try length + Array(files[0].encoded) + Array(key.publicKey.encrypt([UInt8](filler: 0, 80)))
    return FuzzEntry("wallet stanza", seeds: [.init(parts: "enclave-ecies-v1".octets, body)]) { input in
      let parts = input.parts(inGroupsOf: 2)
      // A header's parser lets no other type through.
      guard parts[0].allSatisfy({ $0 > 0x20 && $0 < 0x7F }) else { throw unfitInput }
      let stanza = try DeviceStanza(AgeStanza(type: parts[0].text, arguments: [], body: parts[1]), of: wallet)
      try demand("a wallet's key is the one that the checksum covers") { stanza.key.publicKey == key.publicKey }
    }
  }
}
