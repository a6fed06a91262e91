import TPMEnclave

@testable import EnclaveAge
@testable import EnclaveAgePlugin
@testable import EnclaveKeychain

/// The age format, its keys, its plugin protocol, and the keychain's export, which is inside it.
struct AgeEntries {
  private let fileKey = SecretBytes([UInt8](filler: 1, 16))
  private let identityText = Bech32(name: "age-secret-key-").text(for: .init(filler: 2), uppercase: true)
  private let passphrase = ScryptPassphrase(SecretBytes("password"), workFactor: 1)
  private let identity: X25519Identity
  private let key: SoftwareP256Key
  private let stanzas: [AgeStanza]

  init() throws {
    identity = try X25519Identity.all(in: SecretBytes(identityText))[0]
    key = try Samples().key
    stanzas = try [
      identity.recipient.wrap(fileKey), passphrase.wrap(fileKey),
      TaggedStanza(wrapping: fileKey, to: key.publicKey).stanza,
    ]
  }

  func all() throws -> [FuzzEntry] { try [file(), armor(), header(), keyText(), channel(), export()] }

  /// Hands over at most `step` bytes at a time, as a pipe may.
  private static func reader(of bytes: [UInt8], step: Int = .max) -> ByteReader {
    var rest = bytes[...]
    return { buffer in
      let count = rest.prefix(step).withUnsafeBytes(buffer.fill)
      rest = rest.dropFirst(count)
      return count
    }
  }

  private func encrypt(_ plaintext: [UInt8], to stanza: AgeStanza, armored: Bool = false) throws -> [UInt8] {
    var file: [UInt8] = []
    let writer = try AgeWriter(fileKey: fileKey, stanzas: [stanza], armored: armored) { file += $0 }
    try plaintext.withUnsafeBytes(writer.write)
    try writer.finish()
    return file
  }

  private func unlocked(_ file: [UInt8], step: Int = .max) throws -> AgeReader {
    let reader = try AgeReader(Self.reader(of: file, step: step))
    try reader.unlock(fileKey: fileKey)
    return reader
  }

  private func file() throws -> FuzzEntry {
    let plaintext = "abandon ability able".octets
    let armored = try encrypt(plaintext, to: stanzas[0], armored: true)
    let seeds = try stanzas.map { try encrypt(plaintext, to: $0) } + [armored, armored.text.wide]
    return FuzzEntry("age file", seeds: seeds) { input in
      let outcomes = [Int.max, 1 + input.count % 67].map { step in
        Result {
          var opened: [UInt8] = []
          try unlocked(input, step: step).readPayload { opened += $0 }
          return opened
        }
      }
      try demand("the size of a read changes nothing") { (try? outcomes[0].get()) == (try? outcomes[1].get()) }
      let opened = try outcomes.map { try $0.get() }
      try demand("only what was encrypted decrypts") { opened[0] == plaintext }
    }
  }

  private func armor() throws -> FuzzEntry {
    func armoring(_ bytes: [UInt8]) throws -> [UInt8] {
      var text: [UInt8] = []
      let writer = try ArmorWriter { text += $0 }
      try bytes.withUnsafeBytes(writer.write)
      try writer.finish()
      return text
    }
    return FuzzEntry("armor", seeds: try [1, 48, 200].map { try armoring(.init(filler: 0xFB, $0)) }) { input in
      guard let reader = try ArmorReader(Source(Self.reader(of: input))) else { throw unfitInput }
      var (bytes, piece) = ([UInt8](), [UInt8](filler: 0, 1 + input.count % 131))
      while case let count = try piece.withUnsafeMutableBytes(reader.read), count > 0 { bytes += piece[..<count] }
      try demand("armor has one encoding, but for white space") {
        try armoring(bytes).filter { !$0.isWhiteSpace }
          == input.filter { !$0.isWhiteSpace }
      }
    }
  }

  private func header() throws -> FuzzEntry {
    let (start, end) = ("age-encryption.org/v1\n".octets, "--- \(StrictBase64.encode(.init(filler: 0)))\n".octets)
    let unknown = AgeStanza(type: "other", arguments: ["a", "b"], body: .init(filler: 3, 48))
    let seeds = try (stanzas.map { [$0] } + [[unknown, stanzas[0]]]).map {
      Array(try Header(stanzas: $0, fileKey: fileKey).bytes.dropFirst(start.count).dropLast(end.count))
    }
    return FuzzEntry("header and stanzas", seeds: seeds) { input in
      let header = try Header(reading: Source(Self.reader(of: start + input + end)))
      try demand("a header has one encoding") {
        try Header(stanzas: header.stanzas, fileKey: fileKey).bytes.dropLast(end.count)
          == header.bytes.dropLast(end.count)
      }
      guard let unwrapped = try unwrap(header.stanzas) else { throw unfitInput }
      try demand("only the file key is unwrapped") { unwrapped == fileKey }
    }
  }

  private func unwrap(_ stanzas: [AgeStanza]) throws -> SecretBytes? {
    if let tagged = try stanzas.first(where: { $0.type == TaggedStanza.type }).map(TaggedStanza.init) {
      _ = try tagged.isFor(key.publicKey)
      return try tagged.fileKey(agreed: key.sharedSecret(with: tagged.ephemeralKey()), recipient: key.publicKey)
    }
    // These work factors are valid, and slow by design.
    let isSlow = stanzas[0].arguments.contains { (5...ScryptPassphrase.maximumWorkFactor).contains(Int($0) ?? 0) }
    return try identity.unwrap(stanzas) ?? (isSlow ? nil : passphrase.unwrap(stanzas))
  }

  private func keyText() -> FuzzEntry {
    let file = "# created: today\r\n\(identityText)\r\n"
    return FuzzEntry("age keys", seeds: [file.octets, file.wide, identity.recipient.text.octets]) { input in
      do {
        let recipient = try X25519Recipient(parsing: input.text)
        try demand("a recipient has one encoding") { input.text.lowercased().contains(recipient.text) }
      } catch let error as EnclaveError where error.code == .malformedInput {
        for read in try X25519Identity.all(in: SecretBytes(input)) {
          try demand("an identity survives being written") {
            try X25519Identity.all(in: read.fileContents()).map(\.recipient) == [read.recipient]
          }
        }
      }
    }
  }

  private func channel() -> FuzzEntry {
    let seed = "-> add-identity A\n\n-> recipient-stanza 0 b c\n\(String(repeating: "A", count: 64))\nAA\n-> done\n\n"
    return FuzzEntry("plugin channel", seeds: [seed.octets]) { input in
      var echo: [UInt8] = []
      let channel = PluginChannel(read: Self.reader(of: input, step: 1 + input.count % 67)) { echo += $0 }
      while echo.count < input.count {
        let message = try channel.receive()
        try demand("a plugin's message has one encoding") {
          try channel.send([message.command] + message.arguments, body: message.body)
          return input.starts(with: echo)
        }
      }
    }
  }

  private func export() throws -> FuzzEntry {
    func encode(_ items: [ExportedItem]) throws -> [UInt8] {
      try ExportFormat.heading(hasDetails: items.contains { $0.item.details != nil })
        + items.flatMap { try ExportFormat.encode($0).octets }
    }
    func read(_ plaintext: [UInt8]) throws -> [ExportedItem] {
      try ExportFormat.read(unlocked(encrypt(plaintext, to: stanzas[0])))
    }
    let controls = [.privateKeyUsage, try AccessControl(.devicePasscode, accessibility: .whenUnlocked, pcrs: [0, 7])]
    let items = controls.enumerated().map { index, control in
      let item = StoredItem(
        name: .init(service: "mail", account: "\(index)"), label: "Mail", created: 1, modified: 2,
        isThisDeviceOnly: false, keyName: [],
        details: index == 0
          ? nil : ItemDetails(.internetPassword, attributes: ["srvr": .text("mail"), "port": .integer(993)]))
      return ExportedItem(item: item, accessControl: control, value: SecretBytes("secret"))
    }
    return FuzzEntry("keychain export", seeds: [try encode(items)]) { input in
      let items = try read(input)
      try demand("an export survives being written") {
        try read(encode(items)).elementsEqual(items) {
          $0.item.name == $1.item.name && $0.value == $1.value && $0.accessControl == $1.accessControl
        }
      }
    }
  }
}
