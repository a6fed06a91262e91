internal import CEnclaveMU
import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials

@testable import TPMEnclave

/// Keys that look like a TPM's and are made in software. They are the same in every run, so a finding can be replayed.
struct Samples {
  let key: SoftwareP256Key
  let passcode: Passcode
  let parent: StorageParent

  init() throws {
    key = try SoftwareP256Key(scalar: SecretBytes([UInt8](filler: 7)))
    passcode = Passcode(
      indices: try PasscodeIndices(handles: [0x0180_0001, 0x0180_0002, 0x0180_0003], writeBranch: .init(filler: 1)),
      salt: .init(filler: 2))
    parent = StorageParent(handle: 0x8100_0001, area: try PublicArea.storageParentTemplate().holding(key.publicKey))
  }

  /// No access control first, then ones that between them use every field.
  func guards() throws -> [KeyGuards] {
    let everything = KeyRules(user: .passcodeOrCurrentSet, availability: .whenUnlocked, pcrs: [7], hasPassword: true)
    return try [
      KeyGuards(),
      KeyGuards(.devicePasscode, passcode: passcode),
      KeyGuards(.userPresence, passcode: passcode, presence: PresenceBinding(serviceKey: key.publicKey, user: 1000)),
      KeyGuards(
        AccessControl(everything), passcode: passcode,
        presence: PresenceBinding(serviceKey: key.publicKey, user: 0, enrolledSet: .init(filler: 3)),
        pcrs: PCRValues([7: .init(filler: 4)]), passwordSalt: .init(filler: 5)),
    ]
  }

  func keyFiles() throws -> [KeyFile] {
    try guards().map { guards in
      let area = try guards.publicArea(usage: .all).holding(key.publicKey)
      return try KeyFile(
        blob: KeyBlob(publicArea: area, privateArea: [0, 32] + .init(filler: 6)), parent: parent, origin: [],
        guards: guards)
    }
  }
}

extension PublicArea {
  func holding(_ key: P256PublicKey) throws -> PublicArea {
    var fields = fields
    fields.unique.ecc = try .init(key)
    return try PublicArea(fields)
  }
}

/// A folder for the parsers that read files. Its TPM is a socket that does not exist, so no input can reach one.
struct ScratchHome {
  let enclave: Enclave
  private let folder: TemporaryFolder

  init() throws {
    folder = try TemporaryFolder()
    enclave = try Enclave.open(tpm: "swtpm:path=\(folder.path)/absent", home: folder.path)
  }

  /// Writes with no sync, which would take longer than the parser.
  func write(_ bytes: [UInt8], to name: String) throws {
    let path = "\(folder.path)/\(name)"
    try Files.createDirectory(Files.parent(of: path))
    try Data(bytes).write(to: URL(filePath: path))
  }
}
