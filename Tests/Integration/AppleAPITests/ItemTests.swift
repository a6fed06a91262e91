import EnclaveKeychain
import EnclaveSecurity
import EnclaveTestSupport
import EnclaveTesting
import Testing

@Suite struct AppleItemTests {
  let device: Device

  init() throws { device = try Device() }

  @Test(arguments: Route.allCases) func eachPartOfAPrimaryKeyMakesAnotherItem(route: Route) throws {
    try device.runApp(by: route) { () throws in
      let site: Query = [kSecClass: kSecClassInternetPassword, kSecAttrServer: "mail", kSecAttrAccount: "me"]
      let shared: [Query] = [
        [:], [kSecAttrAccount: "you"], [kSecAttrAccessGroup: "team"], [kSecAttrSynchronizable: true],
      ]
      let ofSites: [Query] = [
        [kSecAttrServer: "web"], [kSecAttrSecurityDomain: "realm"], [kSecAttrProtocol: kSecAttrProtocolHTTPS],
        [kSecAttrAuthenticationType: kSecAttrAuthenticationTypeHTMLForm], [kSecAttrPort: 993], [kSecAttrPath: "/a"],
      ]
      let items =
        (shared + [[kSecAttrService: "web"]]).map { password("me") + $0 } + (shared + ofSites).map { site + $0 }
      for (number, item) in items.enumerated() { #expect(add(item, "\(number)") == errSecSuccess) }
      for (number, item) in items.enumerated() {
        #expect(add(item + [kSecAttrLabel: "other", kSecAttrComment: "other"]) == errSecDuplicateItem)
        #expect(read(item) == "\(number)")
      }
    }
  }

  @Test(arguments: Route.allCases) func whatIsAbsentMatchesAllButForSynchronizable(route: Route) throws {
    try device.runApp(by: route) { () throws in
      let all: Query = [kSecClass: kSecClassGenericPassword]
      #expect(status(of: all + [kSecMatchLimit: kSecMatchLimitAll]) == errSecItemNotFound)
      #expect([add(password("a")), add(password("b") + [kSecAttrSynchronizable: true]), add(all)] == [0, 0, 0])
      func accounts(_ query: Query) throws -> [String?] { try attributes(of: query).map { $0["acct"] as? String } }
      #expect(try accounts(all) == ["a", ""])
      #expect(try accounts(all + [kSecAttrSynchronizable: kCFBooleanTrue as Any]) == ["b"])
      #expect(try accounts(all + [kSecAttrSynchronizable: kSecAttrSynchronizableAny]) == ["a", "b", ""])
      #expect(try accounts(all + [kSecAttrService: ""]) == [""])
      #expect(try accounts(password("a") + [kSecAttrAccessControl: control(.biometryAny)]) == ["a"])
      #expect(try accounts(password("a") + [kSecAttrAccessGroup: String?.none as Any]) == ["a"])
      #expect(
        [delete(all + [kSecMatchItemList: [Data]()]), delete(all + [kSecMatchItemList: ["a"]])] == [-25300, -50])
      #expect(status(of: password("a") + [kSecAttrAccessible: kSecAttrAccessibleAlways]) == errSecItemNotFound)
      #expect(status(of: password("A")) == errSecItemNotFound)
      #expect(status(of: [kSecClass: kSecClassInternetPassword]) == errSecItemNotFound)
    }
  }

  @Test(arguments: Route.allCases) func aResultHasTheFormThatWasAskedFor(route: Route) throws {
    try device.runApp(by: route) { () throws in
      let extras: Query = [kSecAttrLabel: "Mail", kSecAttrGeneric: Data([0, 255]), kSecAttrCreator: 7]
      #expect([add(password("a") + extras, "1"), add(password("b"), "2"), add(password("c"), "3")] == [0, 0, 0])
      let all: Query = [kSecClass: kSecClassGenericPassword, kSecReturnData: true]
      #expect(try find(all, as: Data.self) == data("1"))
      #expect(try find(all + [kSecMatchLimit: 2], as: [Data].self) == [data("1"), data("2")])
      #expect(try find(all + password("c") + [kSecMatchLimit: kSecMatchLimitAll], as: [Data].self) == [data("3")])
      let both = try find(all + [kSecReturnPersistentRef: true], as: [String: Any].self)
      #expect(both.keys.sorted() == ["v_Data", "v_PersistentRef"])

      let found = try find(all + [kSecReturnAttributes: true], as: [String: Any].self)
      #expect(found["v_Data"] as? Data == data("1") && found["gena"] as? Data == Data([0, 255]))
      #expect(found["labl"] as? String == "Mail" && found["crtr"] as? Int == 7 && found["pdmn"] as? String == "ak")
      #expect(found["cdat"] is Date && found["sync"] as? Bool == false)
      #expect(SecItemCopyMatching(found as CFDictionary, nil) == errSecSuccess)

      var added: CFTypeRef?
      let item = password("d") + [kSecAttrAccount: Data([0, 1]), kSecReturnAttributes: true]
      #expect(SecItemAdd(item as CFDictionary, &added) == errSecSuccess)
      #expect((added as? [String: Any])?["acct"] as? Data == Data([0, 1]))
      #expect(read(password("d") + [kSecAttrAccount: data("b")]) == "2")
    }
  }

  @Test(arguments: Route.allCases) func updateAndDeleteActOnEveryMatchOrNone(route: Route) throws {
    try device.runApp(by: route) { () throws in
      let mail: Query = [kSecClass: kSecClassGenericPassword, kSecAttrService: "mail"]
      #expect([update(mail, [kSecAttrLabel: "x"]), delete(mail)] == [errSecItemNotFound, errSecItemNotFound])
      #expect([add(password("a")), add(password("b")), add(password("a", of: "web"))] == [0, 0, 0])
      #expect(update(mail, [kSecValueData: data("new"), kSecAttrComment: "rotated"]) == errSecSuccess)
      #expect([read(password("a")), read(password("b")), read(password("a", of: "web"))] == ["new", "new", "value"])
      #expect(try attributes(of: mail + [kSecAttrComment: "rotated"]).count == 2)
      #expect(update(mail, [kSecAttrService: "web"]) == errSecDuplicateItem)
      #expect(update(mail, [kSecAttrAccount: "c"]) == errSecDuplicateItem)
      #expect([read(password("a")), read(password("b"))] == ["new", "new"])
      #expect(delete(mail + [kSecMatchLimit: kSecMatchLimitOne]) == errSecSuccess)
      #expect([status(of: mail), status(of: password("a", of: "web"))] == [errSecItemNotFound, errSecSuccess])
    }
  }

  @Test(arguments: Route.allCases) func aPersistentReferenceFollowsItsItemAndNoOther(route: Route) throws {
    try device.runApp(by: route) { () throws in
      #expect(add(password("a"), "first") == errSecSuccess)
      let reference: Query = [
        kSecValuePersistentRef: try find(password("a") + [kSecReturnPersistentRef: true], as: Data.self)
      ]
      #expect(update(reference, [kSecAttrAccount: "b", kSecAttrAccessGroup: "team"]) == errSecSuccess)
      try device.tpm.reboot()
      #expect([read(reference), read(password("b"))] == ["first", "first"])
      #expect([delete(reference), add(password("b")), status(of: reference)] == [0, 0, errSecItemNotFound])
    }
  }

  @Test func whatIsWrongOrLackingIsRefusedByName() throws {
    try device.runApp { () throws in
      let refusals: [(Query, OSStatus, String)] = [
        ([kSecAttrAccount: "a"], errSecParam, "kSecClass"), ([kSecClass: "none"], errSecParam, "no class"),
        (password("a") + [kSecAttrAccount: String?.none as Any], errSecParam, "nil"),
        (password("a") + [kSecAttrAccessControl: NSNull()], errSecParam, "nil"),
        (password("a") + [kSecAttrServer: "mail"], errSecNoSuchAttr, "srvr"),
        (password("a") + [kSecAttrLabel: 1], errSecParam, "wrong type"),
        (password("a") + [kSecAttrAccessible: "never"], errSecParam, "wrong type"),
        (password("a") + [kSecMatchLimit: 0], errSecParam, "m_Limit"),
        (password("a") + [kSecUseItemList: [1]], errSecUnimplemented, "u_ItemList"),
      ]
      for (query, expected, cause) in refusals {
        #expect(add(query) == expected && words(for: expected).contains(cause), "\(query)")
        #expect([status(of: query), delete(query)] == [expected, expected], "\(query)")
      }
      for lacking in [kSecClassCertificate, kSecClassIdentity] {
        #expect(
          [add([kSecClass: lacking]), delete([kSecClass: lacking])] == [errSecUnimplemented, errSecItemNotFound])
      }
      let local: Query = [kSecAttrAccessible: kSecAttrAccessibleWhenUnlockedThisDeviceOnly]
      #expect(
        try add(password("a") + [kSecAttrAccessControl: control(.userPresence), kSecAttrSynchronizable: true]) == -50)
      #expect(try add(password("a") + local + [kSecAttrAccessControl: control([])]) == errSecParam)
      #expect(add(password("a"), String(repeating: "x", count: 1 << 20 + 1)) == errSecDataTooLarge)
      #expect(add(password("a") + [kSecAttrGeneric: Data(count: 48 << 10)]) == errSecDataTooLarge)
      #expect(add(password("a") + [kSecAttrGeneric: Data(count: 47 << 10)]) == errSecSuccess)
      #expect(
        [update(password("a"), [:]), update(password("a"), [kSecClass: kSecClassKey])] == [errSecParam, errSecParam])
      #expect(
        code { SecAccessControlCreateWithFlags(nil, kSecAttrAccessibleAlways, .watch, $0) } == errSecUnimplemented)
      #expect(code { SecAccessControlCreateWithFlags(nil, kSecClass, [], $0) } == errSecParam)
    }
  }

  @Test(arguments: Route.allCases) func aFaultIsNeverAnAbsence(route: Route) throws {
    let file = URL(filePath: device.tpm.home + "/keychain.sqlite")
    try device.runApp(by: route) { () throws in
      #expect(add(password("a")) == errSecSuccess)
      try device.tpm.clear()
      #expect(read(password("a")) == "\(errSecDecode)")
      try Data(repeating: 65, count: 5000).write(to: file)
      #expect([status(of: password("b")), delete(password("b"))] == [errSecDecode, errSecDecode])
      try FileManager.default.removeItem(at: file)
      #expect(add(password("a")) == errSecSuccess)
      device.tpm.stop()
      #expect(add(password("b")) == errSecNotAvailable)
    }
  }

  @Test func deletingBeforeEachWriteMakesNoNewKeyUntilTheTPMIsCleared() throws {
    try device.runApp { () throws in
      #expect(add(password("a")) == errSecSuccess)
      let bus = try device.tpm.recordBus { #expect([delete(password("a")), add(password("a"))] == [0, 0]) }
      #expect(!bus.commandCodes.contains(0x153))
      try device.tpm.clear()
      #expect([delete(password("a")), add(password("a"))] == [0, 0] && read(password("a")) == "value")
    }
  }

  @Test func theCommandSharesTheStore() throws {
    let tpm = device.tpm
    try tpm.enclave("secret", "set", "--service", "mail", "--account", "cli", input: data("typed")).succeeded()
    try device.runApp { () throws in
      #expect([read(password("cli")), "\(add(password("cli")))"] == ["typed", "\(errSecDuplicateItem)"])
      let site: Query = [kSecClass: kSecClassInternetPassword, kSecAttrServer: "host", kSecAttrAccount: "me"]
      #expect([add(password("app"), "stored"), add(site + [kSecAttrPort: 22], "of the host")] == [0, 0])
      _ = try makeKey(enclaveKey, tag: "wallet")
      #expect(try tpm.enclave("secret", "get", "--service", "mail", "--account", "app").text == "stored")
      #expect(try tpm.enclave("secret", "get", "--service", "host", "--account", "me").text == "of the host")
      let listing = try tpm.enclave("secret", "list", "--json").succeeded().text
      #expect(["internet-password", "\"key\"", "\"port\""].allSatisfy(listing.contains), "\(listing)")

      // An app that clears its keychain does not take the user's own secrets with it.
      let byAccount: Query = [kSecClass: kSecClassGenericPassword, kSecAttrAccount: "cli"]
      #expect([status(of: byAccount), delete(byAccount)] == [errSecItemNotFound, errSecItemNotFound])
      #expect(delete([kSecClass: kSecClassGenericPassword]) == errSecSuccess)
      #expect([read(password("app")), read(password("cli"))] == ["\(errSecItemNotFound)", "typed"])
      #expect(delete(password("cli")) == errSecSuccess)
    }
  }

  @Test func anExportCarriesAttributesAndReferencesButNoKeyOfTheTPM() throws {
    let (other, scratch, words) = (try Device(), try Scratch(), SecretBytes("six words"))
    var reference = Data()
    try device.runApp { () throws in
      #expect(add(password("a") + [kSecAttrComment: "kept"]) == errSecSuccess)
      #expect(add(password("b") + [kSecAttrAccessible: kSecAttrAccessibleAlwaysThisDeviceOnly]) == errSecSuccess)
      reference = try find(password("a") + [kSecReturnPersistentRef: true], as: Data.self)
      _ = try (makeKey(enclaveKey, tag: "hard"), makeKey(softwareKey, tag: "soft"))
    }
    let report = try Keychain(enclave: device.tpm.enclave).blocking.export(to: scratch.file("export"), password: words)
    #expect(report.exportedCount == 2 && report.deviceOnlyCount == 2)
    try other.setPasscode()
    try Keychain(enclave: other.tpm.enclave).blocking.import(from: scratch.file("export"), password: words)
    try other.runApp { () throws in
      #expect(try read([kSecValuePersistentRef: reference]) == "value" && signing(with: findKey("soft")) == 0)
      #expect(status(of: password("a") + [kSecAttrComment: "kept"]) == errSecSuccess)
      try other.tpm.enclave.blocking.lock()
      #expect(
        read(password("a") + [kSecUseAuthenticationUI: kSecUseAuthenticationUIFail]) == "\(errSecInteractionNotAllowed)"
      )
    }
  }

  @Test func aConfinedAppReachesOnlyItsGroups() throws {
    var (outside, outsideKey): (Data, SecKey?) = (Data(), nil)
    try device.runApp { () throws in
      #expect([add(password("a"), "outside"), add(password("b") + [kSecAttrAccessGroup: "shared"])] == [0, 0])
      outside = try find(password("a") + [kSecReturnPersistentRef: true], as: Data.self)
      outsideKey = try makeKey(enclaveKey, tag: "wallet")
    }
    try device.runApp(by: .agent, groups: ["own", "shared"]) { () throws in
      #expect([status(of: password("a")), status(of: [kSecValuePersistentRef: outside])] == [-25300, -25300])
      #expect([add(password("a"), "inside"), status(of: password("b"))] == [0, 0])
      #expect(try attributes(of: password("a")).map { $0["agrp"] as? String } == ["own"])
      let elsewhere: Query = [kSecAttrAccessGroup: "other"]
      #expect([add(password("c") + elsewhere), update(password("a"), elsewhere)] == [-34018, -34018])
      #expect(status(of: key(tagged: "wallet")) == errSecItemNotFound)
      #expect(SecItemAdd([kSecValueRef: outsideKey as Any] as CFDictionary, nil) == errSecMissingEntitlement)
      #expect(try signing(with: makeKey(enclaveKey, tag: "wallet")) == 0 && signing(with: findKey("wallet")) == 0)
      #expect(code { SecKeyCreateRandomKey(enclaveKey as CFDictionary, $0) } == errSecMissingEntitlement)
      #expect([delete(password("a")), delete([kSecClass: kSecClassKey])] == [0, 0])
    }
    try device.runApp { () throws in #expect(try read(password("a")) == "outside" && findKey("wallet") == outsideKey) }
  }
}
