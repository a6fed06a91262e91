import EnclaveKeychain
import EnclaveTestSupport
import EnclaveTesting
import EnclaveVault
import EnclaveWallet
import Foundation
import Testing

/// The guard against overwriting is the library's, so a program that asks to replace a file has it too.
@Suite(.softwareTPM) struct LibraryOverwriteTests {
  let tpm: SoftwareTPM
  let scratch: Scratch
  let password = SecretBytes("six words for a backup")

  init() throws {
    (tpm, scratch) = (try SoftwareTPM.current, try Scratch())
    try create("wallet", recovery: .newKey(savedTo: scratch.file("recovery")))
    try tpm.enclave.blocking.createKey().dataRepresentation.write(to: URL(filePath: scratch.file("key")))
  }

  private func wallet(_ name: String) -> Wallet.Blocking {
    Wallet(path: name.hasPrefix("/") ? name : scratch.file(name), enclave: tpm.enclave).blocking
  }

  private func create(_ name: String, recovery: Wallet.Recovery = .unrecoverable) throws {
    try wallet(name).create(.data(Data([1])), accessControl: .privateKeyUsage, recovery: recovery, options: .replacing)
  }

  @Test func noWriteReplacesWhatCannotBeMadeAgain() throws {
    try create("other")
    for (name, content) in [("key", "a TPM key"), ("recovery", "a recovery key"), ("other", "a wallet")] {
      let (path, before) = (scratch.file(name), try scratch.read(name))
      expectError(.alreadyExists, content) { try wallet("wallet").open(to: path, options: .replacing) }
      expectError(.alreadyExists, content) {
        try wallet("wallet").backUp(to: path, password: password, options: .replacing)
      }
      expectError(.alreadyExists, content) {
        try Keychain(enclave: tpm.enclave).blocking.export(to: path, password: password, replacing: true)
      }
      if name != "other" { expectError(.alreadyExists, content) { try create(name) } }
      #expect(try scratch.read(name) == before)
    }
  }

  @Test func aWalletReplacesAWallet() throws {
    let before = try scratch.read("wallet")
    try create("wallet")
    #expect(try scratch.read("wallet") != before && wallet("wallet").open() == Data([1]))
  }

  @Test func nothingIsWrittenAmongAHomesKeys() throws {
    try tpm.enclave.keys.blocking.create("k")
    let place = tpm.home + "/keys/new.pem"
    expectError(.invalidArgument, "leads into") { try create(place) }
    expectError(.invalidArgument, "leads into") { try create("new", recovery: .newKey(savedTo: place)) }
    expectError(.invalidArgument, "leads into") {
      try Vault(path: place, enclave: tpm.enclave, passphrases: [password]).blocking.create()
    }
    #expect(try tpm.enclave.keys.list().map(\.name) == ["k"])
  }
}
