import EnclaveTPMDriver
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import Testing

@testable import TPMEnclave

@Suite(.managedTPM) struct BusTests {
  let tpm: SoftwareTPM

  init() throws { tpm = try SoftwareTPM.current }

  @Test(.needsBareTPM("contexts are swapped, which adds commands"))
  func coldOperationsTakeThreeAndFourCommands() throws {
    let key = try tpm.enclave.blocking.createKey()
    let large = Data(count: 1_000_000)
    let signing = try tpm.recordBus { _ = try key.blocking.signature(for: large) }
    #expect(signing.commandCodes == [Command.load, Command.sign, Command.flush])
    let decrypting = try tpm.recordBus { _ = try key.blocking.decrypt(key.publicKey.encrypt(large)) }
    #expect(decrypting.commandCodes == [Command.load, Command.startSession, Command.ecdh, Command.flush])
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test(.needsBareTPM("contexts are swapped, which adds commands"))
  func aKeyThatIsKeptLoadedSignsWithOneCommand() async throws {
    let (key, message) = (try await tpm.enclave.createKey(), Data(count: 1))
    let bus = try tpm.recordBus {
      let signatures = try key.blocking.whileLoaded { held in try (0..<20).map { _ in try held.signature(for: message) }
      }
      #expect(signatures.allSatisfy { key.publicKey.isValidSignature($0, for: message) })
    }
    // It makes way now and then, so a slow machine may load it again.
    #expect(bus.commandCodes.count { $0 == Command.sign } == 20 && bus.commandCodes.count < 50)
    let escaped = try await key.whileLoaded { held in
      _ = try await held.signature(for: message)
      // Another use of the TPM does not wait for the scope to end.
      _ = try await tpm.enclave.createKey()
      _ = try await held.signature(for: message)
      return held
    }
    #expect(try tpm.leftovers().isEmpty)
    #expect(try await key.publicKey.isValidSignature(escaped.signature(for: message), for: message))
  }

  @Test func theSharedSecretCrossesOnlyInASessionSaltedToTheParent() throws {
    let (key, peer) = (try tpm.enclave.blocking.createKey(), try SoftwareP256Key())
    let secret = try peer.sharedSecret(with: key.publicKey)
    let bus = try tpm.recordBus { () throws in #expect(try key.blocking.sharedSecret(with: peer.publicKey) == secret) }
    #expect(bus.contains(peer.publicKey.x), "the log does show what is sent in clear")
    #expect(!bus.contains(secret))
    // After the header come the salt key and the bind entity, then a 32-byte nonce and the encrypted salt.
    let start = bus.commands[try #require(bus.commandCodes.firstIndex(of: Command.startSession))]
    #expect(start[10..<18].hex == "81000001" + "40000007")
    #expect(start[53] >= 64)
  }

  @Test func aFailedCallDoesNotTurnEncryptionOff() throws {
    let (good, bad) = (try tpm.enclave.blocking.createKey(), try tpm.enclave.blocking.createKey(usage: .sign))
    let peer = try SoftwareP256Key()
    let secret = try peer.sharedSecret(with: good.publicKey)
    let bus = try tpm.recordBus {
      try tpm.enclave.withTPM { connection in
        let (wrongKey, parent) = try bad.load(into: connection, Credentials(nil))
        let session = try connection.startSession(saltedTo: parent).authorization()
        expectError(.unavailable, "refused") { try connection.agree(with: peer.publicKey, using: wrongKey, session) }
        let rightKey = try good.load(into: connection, Credentials(nil)).key
        #expect(try connection.agree(with: peer.publicKey, using: rightKey, session) == secret.bytes)
      }
    }
    #expect(bus.commandCodes.count { $0 == Command.ecdh } == 2)
    #expect(!bus.contains(secret))
    #expect(try tpm.leftovers().isEmpty)
  }

  @Test func theDriverRefusesToAgreeOutsideASaltedSession() throws {
    let key = try tpm.enclave.blocking.createKey()
    let bus = try tpm.recordBus {
      expectError(.internalError, "outside a salted session") {
        try tpm.enclave.withTPM {
          try $0.agree(with: key.publicKey, using: key.load(into: $0, Credentials(nil)).key, .empty)
        }
      }
    }
    #expect(!bus.commandCodes.contains(Command.ecdh))
    onBareBus { #expect(bus.commandCodes == [Command.load, Command.flush]) }
  }

  @Test(.needsBareTPM("no other program can reach our handle"))
  func aSignatureByAnotherKeyBehindOurHandleIsDiscarded() throws {
    let (key, scratch) = (try tpm.enclave.blocking.createKey(), try Scratch())
    try key.blocking.withSigner { signer in
      // tpm2-tools takes no lock, so it can put its own key into our slot.
      let swap = "tpm2_flushcontext -t && tpm2_createprimary -G ecc:null:null -c \(scratch.file("k"))"
      _ = try tpm.tool("sh", "-c", "\(swap) -a 'fixedtpm|fixedparent|sensitivedataorigin|userwithauth|sign|noda'")
      _ = try tpm.tool("tpm2_readpublic", "-c", scratch.file("k")).succeeded()
      expectError(.unavailable, "cannot be right") { try signer.signature(forDigest: Data(count: 32)) }
    }
  }
}
