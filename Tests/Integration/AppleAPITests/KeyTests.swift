import EnclaveSecurity
import EnclaveTestSupport
import EnclaveTesting
import Testing

@Suite struct AppleKeyTests {
  let device: Device

  init() throws { device = try Device() }

  private func exported(_ key: SecKey?) throws -> Data {
    let key = try #require(key)
    return try call { SecKeyCopyExternalRepresentation(key, $0) } as Data
  }

  private func imported(_ bytes: Data, as keyClass: CFString) throws -> SecKey {
    try call { SecKeyCreateWithData(bytes as CFData, (softwareKey + [kSecAttrKeyClass: keyClass]) as CFDictionary, $0) }
  }

  /// What pyca/cryptography makes of the arguments.
  private func peer(_ action: String, _ arguments: Data...) throws -> Data {
    try run([python, "-B", partPath("peer.py"), action] + arguments.map { $0.base64EncodedString() }).succeeded().output
  }

  @Test(arguments: Route.allCases, [true, false]) func aKeyAgreesWithPyca(route: Route, isInTPM: Bool) throws {
    try device.runApp(by: route) { () throws in
      let key = try makeKey(isInTPM ? enclaveKey : softwareKey)
      let (point, message) = (try exported(SecKeyCopyPublicKey(key)), data("hello"))
      let digest = try peer("sha384", message)
      let signatures: [(SecKeyAlgorithm, Data, String)] = [
        (.ecdsaSignatureMessageX962SHA256, message, "SHA256"), (.ecdsaSignatureMessageX962SHA1, message, "SHA1"),
        (.ecdsaSignatureMessageRFC4754SHA512, message, "SHA512"), (.ecdsaSignatureDigestX962SHA384, digest, "SHA384"),
        (.ecdsaSignatureDigestRFC4754, digest, "SHA384"),
      ]
      for (algorithm, input, hash) in signatures {
        let signature = try call { SecKeyCreateSignature(key, algorithm, input as CFData, $0) } as Data
        #expect((signature.count == 64) == (algorithm.rawValue as String).contains("RFC4754"))
        #expect(try peer("verify", point, data(hash), signature, message) == data("valid"))
      }

      let other = try makeKey(softwareKey)
      let (otherPublic, otherSecret) = (try #require(SecKeyCopyPublicKey(other)), try exported(other))
      func agree(_ algorithm: SecKeyAlgorithm, _ parameters: [SecKeyKeyExchangeParameter: Any]) throws -> Data {
        try call { SecKeyCopyKeyExchangeResult(key, algorithm, otherPublic, parameters as CFDictionary, $0) } as Data
      }
      let derived = try agree(.ecdhKeyExchangeCofactorX963SHA256, [.requestedSize: 40, .sharedInfo: message])
      #expect(try agree(.ecdhKeyExchangeStandard, [:]) + derived == peer("agree", otherSecret, point, message))
      #expect(throws: NSError.self) { try agree(.ecdhKeyExchangeCofactorX963SHA256, [:]) }

      let ecies = SecKeyAlgorithm.eciesEncryptionCofactorVariableIVX963SHA256AESGCM
      let box = try peer("encrypt", point, message)
      #expect(try call { SecKeyCreateDecryptedData(key, ecies, box as CFData, $0) } as Data == message)
      #expect(
        code { SecKeyCreateDecryptedData(key, .eciesEncryptionCofactorX963SHA256AESGCM, box as CFData, $0) } == -50)
      #expect(code { SecKeyCreateDecryptedData(key, ecies, message as CFData, $0) } == errSecParam)
      let reply = try call { SecKeyCreateEncryptedData(otherPublic, ecies, message as CFData, $0) } as Data
      #expect(try peer("decrypt", otherSecret, reply) == message)
    }
  }

  @Test(arguments: Route.allCases) func aKeyInTheTPMIsFoundAfterARebootAndNeverLeaves(route: Route) throws {
    try device.runApp(by: route) { () throws in
      let made = try makeKey(enclaveKey, tag: "a\0/b", [kSecAttrLabel: "Wallet"])
      try device.tpm.reboot()
      let found = try findKey("a\0/b", [kSecAttrTokenID: kSecAttrTokenIDSecureEnclave, kSecAttrLabel: "Wallet"])
      let bus = try device.tpm.recordBus { #expect(found == made && signing(with: found) == 0) }
      #expect(bus.commandCodes.contains(0x15D))
      #expect(code { SecKeyCopyExternalRepresentation(found, $0) } == errSecUnimplemented)
      #expect(read(key(tagged: "a\0/b")) == "\(errSecUnimplemented)")
      let described = try #require(SecKeyCopyAttributes(found) as? [String: Any])
      #expect(described["tkid"] as? String == "com.apple.setoken" && described["v_Data"] == nil)
      #expect(try described["klbl"] as? Data == peer("sha1", exported(SecKeyCopyPublicKey(found))))
      #expect(update(key(tagged: "a\0/b"), [kSecValueData: Data(count: 97)]) == errSecParam)
      #expect(update(key(tagged: "a\0/b"), [kSecAttrAccessible: kSecAttrAccessibleAlways]) == errSecParam)
      #expect(try update(key(tagged: "a\0/b"), [kSecAttrApplicationTag: "new"]) == 0 && findKey("new") == made)
      try device.tpm.clear()
      #expect(signing(with: try findKey("new")) == errSecDecode)
    }
  }

  @Test(arguments: Route.allCases) func keysAreItemsThatMayShareATag(route: Route) throws {
    try device.runApp(by: route) { () throws in
      let keys = try [makeKey(enclaveKey, tag: "twin"), makeKey(softwareKey, tag: "twin"), makeKey(enclaveKey)]
      let all: Query = [kSecClass: kSecClassKey, kSecReturnRef: true, kSecMatchLimit: kSecMatchLimitAll]
      #expect(add([kSecClass: kSecClassKey, kSecAttrKeyClass: kSecAttrKeyClassSymmetric, kSecReturnRef: true]) == 0)
      #expect(try find(all, as: [SecKey].self) == Array(keys.prefix(2)))
      let late: Query = [kSecValueRef: keys[2], kSecAttrApplicationTag: "late"]
      #expect(
        [SecItemAdd(late as CFDictionary, nil), SecItemAdd(late as CFDictionary, nil)] == [0, errSecDuplicateItem])
      #expect(try attributes(of: key(tagged: "late")).map { $0["atag"] as? String } == ["late"])
      #expect(try signing(with: findKey("late")) == 0 && exported(keys[1]).count == 97)
      #expect(try delete([kSecValueRef: keys[0]]) == errSecSuccess && findKey("twin") == keys[1])

      var (publicKey, privateKey): (SecKey?, SecKey?)
      let pair = softwareKey + [kSecAttrIsPermanent: true, kSecAttrApplicationTag: data("pair")]
      #expect(SecKeyGeneratePair(pair as CFDictionary, &publicKey, &privateKey) == errSecSuccess)
      #expect(try findKey("pair", [kSecAttrKeyClass: kSecAttrKeyClassPublic]) == publicKey)
      #expect(try findKey("pair", [kSecAttrKeyClass: kSecAttrKeyClassPrivate]) == privateKey)
      #expect(try imported(exported(privateKey), as: kSecAttrKeyClassPrivate) == privateKey)
      #expect(try imported(exported(publicKey), as: kSecAttrKeyClassPublic) == publicKey)
    }
  }

  @Test func whatAKeyCannotDoIsRefused() throws {
    try device.runApp { () throws in
      for (wrong, cause) in [
        ([kSecAttrKeyType: kSecAttrKeyTypeRSA, kSecAttrKeySizeInBits: 2048], "RSA"),
        ([kSecAttrKeySizeInBits: 384], "384 bits"), ([kSecAttrTokenID: "card"], "Another token"),
      ] as [(Query, String)] {
        let error = #expect(throws: NSError.self) { try makeKey(softwareKey + wrong) }
        #expect(error?.code == Int(errSecUnimplemented) && CFErrorGetDomain(error) as String == NSOSStatusErrorDomain)
        #expect((CFErrorCopyUserInfo(error) as? [String: String])?[NSLocalizedDescriptionKey]?.contains(cause) == true)
      }
      let key = try makeKey(softwareKey)
      let (half, message) = (try #require(SecKeyCopyPublicKey(key)), data("hello") as CFData)
      let signing = SecKeyAlgorithm.ecdsaSignatureMessageX962SHA256
      #expect(SecKeyIsAlgorithmSupported(key, .sign, signing) && SecKeyIsAlgorithmSupported(half, .verify, signing))
      #expect(!SecKeyIsAlgorithmSupported(half, .sign, signing) && !SecKeyIsAlgorithmSupported(key, .decrypt, signing))
      #expect(!SecKeyIsAlgorithmSupported(half, .encrypt, .rsaEncryptionOAEPSHA256))
      #expect(code { SecKeyCreateSignature(half, signing, message, $0) } == errSecParam)
      #expect(code { SecKeyCreateSignature(key, .ecdsaSignatureDigestX962SHA256, message, $0) } == errSecParam)
      let signature = try call { SecKeyCreateSignature(key, signing, data("other") as CFData, $0) }
      for bad in [signature, message] {
        #expect(code { SecKeyVerifySignature(half, signing, message, bad, $0) ? true : nil } == errSecVerifyFailed)
      }
      let halfData = try exported(half) as CFData
      let copy = try call { SecKeyCreateWithData(halfData, SecKeyCopyAttributes(half) ?? [:], $0) }
      #expect(CFEqual(copy, half) && CFDataGetLength(CFDataCreate(nil, [1, 2], 2)) == 2)
      let (point, secret) = (try exported(half), try exported(makeKey(softwareKey)))
      for bytes in [Data(), point, point + secret.suffix(32), Data(repeating: 4, count: 97)] {
        #expect(throws: NSError.self) { try imported(bytes, as: kSecAttrKeyClassPrivate) }
      }
      #expect(code { SecKeyCreateWithData(secret as CFData, enclaveKey as CFDictionary, $0) } == errSecUnimplemented)
      #expect(CFGetTypeID(key) == SecKeyGetTypeID() && CFGetTypeID(message) != SecKeyGetTypeID())
    }
  }

  @Test func randomBytesFillTheirBufferAndNoMore() {
    var bytes = [UInt8](repeating: 0, count: 40)
    #expect(
      SecRandomCopyBytes(kSecRandomDefault, 32, &bytes) == errSecSuccess && SecRandomCopyBytes(nil, 0, &bytes) == 0)
    #expect(Set(bytes.prefix(32)).count > 8 && Set(bytes.suffix(8)) == [0])
    #expect(SecRandomCopyBytes(nil, -1, &bytes) == errSecParam)
  }
}
