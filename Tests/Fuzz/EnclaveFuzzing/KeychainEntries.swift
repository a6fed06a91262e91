import EnclaveBus
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

@testable import EnclaveKeychain
@testable import EnclaveSecretService
@testable import enclave

/// The keychain's records, and what the Secret Service and the credential helpers get from their clients.
struct KeychainEntries {
  func all() throws -> [FuzzEntry] { try [details(), collection(), classKey(), transfer(), gitRequest()] }

  private func details() throws -> FuzzEntry {
    let attributes: [String: AttributeValue] = ["svce": .text("s"), "gena": .bytes([1]), "sync": .integer(0)]
    let seed = try ItemDetails(.genericPassword, attributes: attributes).encoded()
    return FuzzEntry("item details", seeds: [seed]) { input in
      let written = try ItemDetails(decoding: input).encoded()
      try demand("details are read as they were written") { try ItemDetails(decoding: written).encoded() == written }
    }
  }

  private func collection() throws -> FuzzEntry {
    FuzzEntry("collection", seeds: [try KeyringCollection.login.encoded()]) { input in
      let collection = try KeyringCollection(name: KeyringCollection.name(for: input.text), decoding: input)
      let written = try collection.encoded()
      try demand("a collection is read as it was written") {
        try KeyringCollection(name: collection.name, decoding: written) == collection
      }
    }
  }

  private func classKey() throws -> FuzzEntry {
    var fields = Fields()
    for (tag, value) in [try Samples().key.publicKey.point, [1], [2], [UInt8](filler: 1, 64)].enumerated() {
      fields.put(UInt8(tag + 1), value)
    }
    let seed = try RecordFormat(version: 1).encode(fields).dropLast(32)
    return FuzzEntry("class key", seeds: [Array(seed)]) { input in
      let key = try RecordFormat.reading("A class key", remedy: "None.") { try ClassKey(record: input.checksummed()) }
      try demand("it has an identifier") { key.identifier.count == ClassKey.identifierLength }
    }
  }

  /// The client's public number, and then the vector and ciphertext of a value.
  private func transfer() throws -> FuzzEntry {
    let (own, peer) = (try OakleyKey(), try OakleyKey().publicNumber)
    let sent = try TransferSession(at: "/s", own, peer: .bytes(SecretBytes(peer))).wrap(
      SecretBytes("value"), contentType: "")
    return FuzzEntry(
      "transfer session", seeds: [try [UInt8](parts: peer, sent[1].secret().octets, sent[2].secret().octets)]
    ) { input in
      let parts = input.parts(inGroupsOf: 3).map { BusValue.bytes(SecretBytes($0)) }
      do {
        let session = try TransferSession(at: "/s", own, peer: parts[0])
        let value = try session.unwrap(.structure([.path("/s"), parts[1], parts[2], .string("")])).value
        try demand("a value crosses back") { try session.unwrap(session.wrap(value, contentType: "")).value == value }
      } catch is BusError {
        throw unfitInput
      }
    }
  }

  private func gitRequest() -> FuzzEntry {
    FuzzEntry("Git's request", seeds: ["protocol=https\r\nhost=git.example\npassword=a=b\n\nrest".octets]) { input in
      let fields = try GitCredential.fields(in: SecretBytes(input))
      try demand("no value has a line end") { fields.values.allSatisfy { !$0.octets.contains(0x0A) } }
    }
  }
}
