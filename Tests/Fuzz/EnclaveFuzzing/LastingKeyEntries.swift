import EnclaveAge
import EnclaveCoding
import EnclaveTPMStructures
import FoundationEssentials

@testable import EnclaveWallet
@testable import TPMEnclave

/// Boot signatures, import requests, keys with earlier ones or a boot authority, and a wallet's second format.
struct LastingKeyEntries {
  private let samples: Samples
  private let home: ScratchHome

  init() throws { (samples, home) = try (Samples(), ScratchHome()) }

  func all() throws -> [FuzzEntry] {
    try [signatures(), bootKey(), laterKeyFile(), request(), wrapped(), stanza(), rescuers()]
  }

  private static func armored(_ label: String, _ body: [UInt8]) throws -> Data {
    Data(PEMBlock(label: label, bytes: try body.checksummed()).text.utf8)
  }

  private func signatures() throws -> FuzzEntry {
    let entry = BootSignatures.Entry(
      pcrs: [4, 11], fingerprint: .init(filler: 1), policy: .init(filler: 2), signature: [3])
    let seed = try BootSignatures(parsing: Data(#"{"sha1":[],"sha256":[{"ref":"initrd"}]}"#.utf8)).adding(entry)
    return FuzzEntry("boot signatures", seeds: [Array(seed)]) { input in
      let file = try BootSignatures(parsing: Data(input))
      try demand("adding a signature loses none") {
        let again = try BootSignatures(parsing: file.adding(entry)).entries.map(\.signature)
        return again.starts(with: file.entries.map(\.signature)) && again.contains(entry.signature)
      }
    }
  }

  private func bootKey() throws -> FuzzEntry {
    let certificates = try SampleAuthority.endorsements(of: samples.key.publicKey).map(SampleAuthority().signing)
    return FuzzEntry("boot key", seeds: certificates + [Array(samples.key.publicKey.derRepresentation)]) { input in
      let authority = try BootAuthority.signed(by: input)
      try demand("a boot key has a fingerprint") { authority.description.contains(/[0-9a-f]{64}/) }
    }
  }

  private func laterKeyFile() throws -> FuzzEntry {
    let files = try samples.keyFiles()
    let seeds = try [files[0].with(earlier: [files[0]]), files[3].with(earlier: [files[3], files[3]])].map { file in
      let blocks = try PEMBlock.all(in: file.encoded)
      return [UInt8](parts: blocks[0].bytes, blocks[1].bytes.dropLast(32))
    }
    let labels = try PEMBlock.all(in: files[0].encoded).map(\.label)
    return FuzzEntry("rotated key", seeds: seeds) { input in
      let parts = input.parts(inGroupsOf: 2)
      let blocks = [parts[0], try parts[1].checksummed(companion: parts[0])]
      let file = try KeyFile(
        zip(labels, blocks).map { PEMBlock(label: $0, bytes: $1).text }.joined().octets, describedAs: "It")
      try demand("a key's earlier keys survive being written") {
        try KeyFile(file.with(earlier: file.earlier).encoded, describedAs: "It").earlier.map(\.publicKey)
          == file.earlier.map(\.publicKey)
      }
    }
  }

  private func requestBodies() throws -> [[UInt8]] {
    let parent = try KeyBlob(
      publicArea: PublicArea.importParentTemplate().holding(samples.key.publicKey),
      privateArea: [0, 32] + .init(filler: 6))
    let signer = try BootAuthority.signed(by: samples.key.publicKey.derRepresentation)
    let rules = [KeyRules(), KeyRules(boot: signer.rule), KeyRules(user: .passcode, boot: .approved)]
    return try rules.map { rules in
      var fields = Fields()
      samples.parent.put(into: &fields)
      try KeyGuards(
        AccessControl(rules), passcode: rules.dependsOnPasscode ? samples.passcode : nil, importParent: parent
      )
      .put(into: &fields)
      fields.put(12, [KeyUsage.all.rawValue])
      return try [1] + fields.encoded()
    }
  }

  private func request() throws -> FuzzEntry {
    FuzzEntry("import request", seeds: try requestBodies()) { input in
      let request = try ImportRequest(dataRepresentation: Self.armored("ENCLAVE IMPORT REQUEST", input))
      try demand("a request survives being written") {
        try ImportRequest(dataRepresentation: request.dataRepresentation).accessControl == request.accessControl
      }
    }
  }

  /// A sound one gets as far as finding that there is no TPM.
  private func wrapped() throws -> FuzzEntry {
    var fields = Fields()
    fields.put(1, Array(try Self.armored("ENCLAVE IMPORT REQUEST", requestBodies()[0])))
    fields.put(2, samples.key.publicKey.point)
    fields.put(3, [0, 32] + .init(filler: 6))
    fields.put(4, [0, 32] + .init(filler: 7))
    return FuzzEntry("wrapped key", seeds: [try [1] + fields.encoded()]) { input in
      do {
        try home.enclave.keys.blocking.import("k", wrapped: Self.armored("ENCLAVE WRAPPED KEY", input))
        throw Finding("a key was imported with no TPM")
      } catch let error as EnclaveError where error.code == .unavailable {}
    }
  }

  private func stanza() throws -> FuzzEntry {
    let wallet = Wallet(path: "\(home.enclave.home)/wallet", enclave: home.enclave)
    var fields = Fields()
    fields.put(1, Array(try samples.keyFiles()[0].encoded))
    fields.put(2, [18] + .init(filler: 1))
    fields.put(3, samples.key.publicKey.point)
    fields.put(4, .init(filler: 2, 96))
    return FuzzEntry("second wallet stanza", seeds: [try fields.encoded()]) { input in
      let stanza = try DeviceStanza(AgeStanza(type: "enclave-ecies-v2", arguments: [], body: input), of: wallet)
      try demand("a wallet's key is the one that the checksum covers") { stanza.key.publicKey == samples.key.publicKey }
    }
  }

  private func rescuers() throws -> FuzzEntry {
    let recipient = try X25519Recipient(bytes: .init(filler: 9))
    let name = SecurityKey.SecretName(credential: [1], salt: .init(filler: 2), usesPIN: true)
    let seed = try Rescuer.encode([
      .recoveryKey(recipient), .plugin(samples.key.publicKey), .securityKey(recipient, name),
    ])
    return FuzzEntry("ways of rescue", seeds: [seed]) { input in
      let list = try Rescuer.list(decoding: input)
      try demand("the ways of rescue survive being written") {
        try Rescuer.list(decoding: Rescuer.encode(list)) == list
      }
    }
  }
}
