import EnclavePKI
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import TPMEnclave
import Testing

@Suite(.managedTPM) struct OperationTests {
  let tpm: SoftwareTPM

  init() throws { tpm = try SoftwareTPM.current }

  private func opensslVerifies(_ signature: P256Signature, by key: EnclaveKey, hash: String = "sha256") throws -> Bool {
    let scratch = try Scratch()
    let verify = try ["-verify", scratch.write("key", key.publicKey.pemRepresentation)]
    let signed = try ["-signature", scratch.write("signature", signature.derRepresentation)]
    return try run(["openssl", "dgst", "-\(hash)"] + verify + signed, input: payload).status == 0
  }

  @Test(.needsVectors) func applesCiphertextsDecryptThroughTheTPM() async throws {
    let json = try JSONSerialization.jsonObject(with: Vectors.data("apple-ecies/vectors.json"))
    let vectors = try #require(json as? [[String: Any]]).map { $0.compactMapValues { $0 as? String } }
    #expect(vectors.count == 7)
    for vector in vectors {
      func field(_ name: String) throws -> Data { Data(try bytes(#require(vector["\(name)_hex"]))) }
      let key = try tpm.importKey(scalar: field("private_scalar"))
      let algorithm = try #require(vector["algorithm"].flatMap(ECIESAlgorithm.init(name:)))
      #expect(try await key.decrypt(field("ciphertext"), algorithm: algorithm) == field("plaintext"))
      #expect(try await key.decrypt(field("ciphertext")) == field("plaintext"))
    }
  }

  @Test func opensslAcceptsEveryHashAndEveryWayOfSigning() async throws {
    let key = try await tpm.enclave.createKey()
    let pieces = [payload.prefix(3), Data(), payload.dropFirst(3)]
    for hash in HashAlgorithm.all {
      let stream = AsyncStream<Data> { continuation in
        for piece in pieces { continuation.yield(piece) }
        continuation.finish()
      }
      let signatures = try await [
        key.signature(for: payload, hash: hash), key.signature(forDigest: hash.hash(payload)),
        key.signature(forStream: stream, hash: hash), key.blocking.signature(forStream: pieces, hash: hash),
      ]
      for signature in signatures {
        #expect(try opensslVerifies(signature, by: key, hash: hash.description))
        #expect(signature.rawRepresentation[32] < 0x80, "S is low")
      }
    }
  }

  @Test func aDigestOfNoKnownLengthIsRefused() throws {
    let key = try tpm.enclave.blocking.createKey()
    expectError(.malformedInput, "this one has 9") { try key.blocking.signature(forDigest: payload) }
  }

  @Test func theSharedSecretIsTheOneThatOpenSSLDerives() async throws {
    let (key, scratch) = (try await tpm.enclave.createKey(), try Scratch())
    let (peerFile, ours) = (scratch.file("peer"), try scratch.write("ours", key.publicKey.pemRepresentation))
    _ = try run(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-out", peerFile]).succeeded()
    let peer = try P256PublicKey(parsing: run(["openssl", "pkey", "-in", peerFile, "-pubout"]).output)
    let expected = try run(["openssl", "pkeyutl", "-derive", "-inkey", peerFile, "-peerkey", ours]).succeeded().output
    #expect(try await key.sharedSecret(with: peer).withUnsafeBytes { Data($0) } == expected)
  }

  /// The public point of 017b has a leading zero in x, and that of 2b in y. With 1 as the other side, the secret is x.
  @Test(arguments: [("017b", 1), ("2b", 33)]) func leadingZerosInKeysAndSecrets(hex: String, offset: Int) throws {
    let (key, one) = (try tpm.importKey(scalar: scalar(hex)), try tpm.importKey(scalar: scalar("01")))
    try #require(key.publicKey.x963Representation[offset] == 0)
    try expectWorks(tpm.enclave.key(dataRepresentation: key.dataRepresentation))
    let x = key.publicKey.rawRepresentation.prefix(32)
    #expect(try key.blocking.sharedSecret(with: one.publicKey).withUnsafeBytes { Data($0) } == x)
    #expect(try one.blocking.sharedSecret(with: key.publicKey).withUnsafeBytes { Data($0) } == x)
  }

  /// A TPM picks its own nonce, so these cannot be fixed values: it signs until each turns up.
  @Test(arguments: [0, 32]) func leadingZerosInSignatures(offset: Int) throws {
    let (key, digest) = (try tpm.enclave.blocking.createKey(), try HashAlgorithm.sha256.hash(payload))
    let found = try key.blocking.withSigner { signer -> P256Signature? in
      for _ in 0..<10_000 {
        let signature = try signer.signature(forDigest: digest)
        if signature.rawRepresentation[offset] == 0 { return signature }
      }
      return nil
    }
    #expect(try opensslVerifies(#require(found), by: key))
  }

  @Test func usageNarrowsAKeyInTheTPMItself() throws {
    let signer = try tpm.enclave.blocking.createKey(usage: .sign)
    let agreer = try tpm.enclave.blocking.createKey(usage: .agree)
    #expect([KeyOperation.sign, .keyAgreement, .decrypt()].map(signer.supports) == [true, false, false])
    #expect([KeyOperation.sign, .keyAgreement, .decrypt()].map(agreer.supports) == [false, true, true])
    expectError(.invalidArgument, "to agree or decrypt") { try signer.blocking.sharedSecret(with: agreer.publicKey) }
    expectError(.invalidArgument, "to sign") { try agreer.blocking.signature(for: payload) }
    expectError(.invalidArgument, "usage must be") { try tpm.enclave.blocking.createKey(usage: []) }
    #expect(try [signer, agreer].map { try tpm.attributes(of: $0) } == ["0x40472", "0x20472"])
    #expect(try tpm.attributes(of: tpm.enclave.blocking.createKey()) == "0x60472")
  }

  @Test func theFacadeKeepsCryptoKitsShape() throws {
    #expect(SecureEnclave.isAvailable)
    let signer = try SecureEnclave.P256.Signing.PrivateKey()
    let again = try SecureEnclave.P256.Signing.PrivateKey(dataRepresentation: signer.dataRepresentation)
    #expect(signer.publicKey.isValidSignature(try again.signature(for: payload), for: payload))
    let digest = try HashAlgorithm.sha256.hash(payload)
    #expect(signer.publicKey.isValidSignature(try again.signature(forDigest: digest), for: payload))

    let saved = try SecureEnclave.P256.KeyAgreement.PrivateKey().dataRepresentation
    let (ours, theirs) = (
      try SecureEnclave.P256.KeyAgreement.PrivateKey(dataRepresentation: saved), try SoftwareP256Key()
    )
    #expect(try ours.sharedSecretFromKeyAgreement(with: theirs.publicKey) == theirs.sharedSecret(with: ours.publicKey))
    tpm.kill()
    #expect(!SecureEnclave.isAvailable)
  }

  @Test func theFacadeNeverFallsThroughToTheMachinesTPM() async {
    #expect((try? Enclave.open().tpm) == tpm.tcti && (try? Enclave.open().home) == tpm.home)
    await Task.detached {
      expectError(.unavailable, "the calling task has none") { try Enclave.open() }
      expectError(.unavailable, "the calling task has none") { try SecureEnclave.P256.Signing.PrivateKey() }
    }.value
  }
}

extension SoftwareTPM {
  /// The attributes that the TPM itself reports to tpm2-tools once the key is loaded.
  fileprivate func attributes(of key: EnclaveKey) throws -> String {
    let scratch = try Scratch()
    let blob = try TSS2Key(der: #require(PEMBlock.all(in: key.dataRepresentation).first).bytes)
    _ = try (scratch.write("pub", blob.publicArea), scratch.write("priv", blob.privateArea))
    let lines = try tools(in: scratch, "tpm2_load -Q -C 0x81000001 -u pub -r priv -c k", "tpm2_readpublic -c k")
      .split(separator: "\n")
    return String(try #require(lines.drop { $0 != "attributes:" }.dropFirst(2).first?.split(separator: " ").last))
  }
}
