import EnclaveKeychain
import EnclaveTestSupport
import EnclaveTesting
import Foundation
import Testing

@Suite(.softwareTPM) struct KeychainRuleTests {
  let tpm: SoftwareTPM
  let presence: ScriptedPresence
  let rules: [String: AccessControl]

  init() throws {
    tpm = try SoftwareTPM.current
    presence = try tpm.startPresence()
    try tpm.enclave.blocking.setPasscode(context: user)
    rules = try [
      "always": .privateKeyUsage, "first": AccessControl([], accessibility: .afterFirstUnlock),
      "unlocked": AccessControl([], accessibility: .whenUnlocked),
      "set": AccessControl([], accessibility: .whenPasscodeSet),
      "device": AccessControl([], accessibility: .alwaysThisDeviceOnly), "passcode": .devicePasscode,
      "presence": .userPresence, "finger": .biometryAny, "password": .applicationPassword,
      "pcr": AccessControl([], pcrs: [7]),
    ]
    for (name, rule) in rules {
      try tpm.keychain.add(Data(name.utf8), for: item(name), accessControl: rule, context: user)
    }
  }

  private var present: AuthenticationContext {
    AuthenticationContext(
      credentials: .fixed(passcode: SecretBytes("right"), password: SecretBytes("sesame")).or(.system { _ in }))
  }

  private func readable(_ context: AuthenticationContext? = nil) -> [String] {
    rules.keys.filter { (try? tpm.keychain.get(item($0), context: context)) == Data($0.utf8) }.sorted()
  }

  @Test func eachRuleHoldsThroughLockRebootAndRemoval() throws {
    #expect(readable() == ["always", "device", "first", "pcr", "set", "unlocked"])
    try tpm.enclave.blocking.lock()
    #expect(readable() == ["always", "device", "first", "pcr"])
    try tpm.reboot()
    #expect(readable() == ["always", "device", "pcr"])
    for name in rules.keys { try tpm.keychain.set(Data(name.utf8), for: item(name)) }
    #expect(try tpm.keychain.items().allSatisfy { $0.accessControl == rules[$0.name.account] && !$0.isLost })
    #expect(presence.prompts.isEmpty)
    #expect(readable(present) == rules.keys.sorted())

    try tpm.enclave.blocking.removePasscode()
    try tpm.enclave.blocking.setPasscode(context: user)
    try tpm.extendPCR(7, with: token)
    #expect(readable(present) == ["always", "device", "password"])
    let lost = ["finger", "first", "passcode", "presence", "set", "unlocked"]
    #expect(try tpm.keychain.items().filter(\.isLost).map(\.name.account) == lost)
    for name in lost + ["pcr"] {
      expectError(.policyNotMet, "Nothing was written") { try tpm.keychain.set(token, for: item(name)) }
      try tpm.keychain.set(Data(name.utf8), for: item(name), accessControl: rules[name])
    }
    #expect(readable(present) == rules.keys.sorted())
  }

  @Test func anItemWithOtherRulesThanExpectedIsRefused() throws {
    #expect(try tpm.keychain.get(item("passcode"), expecting: .devicePasscode, context: user) == Data("passcode".utf8))
    expectError(.verificationFailed, "other rules") { try tpm.keychain.get(item("always"), expecting: .devicePasscode) }
  }

  @Test func nothingIsWrittenForPrintsThatHaveChanged() throws {
    try tpm.keychain.add(token, for: item("set of prints"), accessControl: .biometryCurrentSet)
    presence.changeEnrolledPrints()
    expectError(.policyNotMet, "have changed") { try tpm.keychain.set(token, for: item("set of prints")) }
  }

  @Test func anExportBringsExactlyWhatMayTravelOrNothing() throws {
    let (scratch, other, words) = (try Scratch(), try SoftwareTPM(), SecretBytes("six words"))
    let file = scratch.file("export")
    expectError(.authenticationRequired, "fingerprint") { try tpm.keychain.export(to: file, password: words) }
    #expect(!FileManager.default.fileExists(atPath: file))
    let report = try tpm.keychain.export(to: file, password: words, context: present)
    #expect(report.exportedCount == 8 && report.deviceOnlyCount == 2 && report.lost.isEmpty)

    try other.enclave.blocking.setPasscode(context: user)
    expectError(.policyNotMet, "finger") { try other.keychain.import(from: file, password: words, context: user) }
    #expect(try other.keychain.items().isEmpty)
    let service = try other.startPresence()
    try other.keychain.add(token, for: item("pcr"))
    expectError(.alreadyExists, cause: .importWouldReplace) {
      try other.keychain.import(from: file, password: words, context: user)
    }
    #expect(try other.keychain.items().count == 1)
    #expect(try other.keychain.import(from: file, password: words, replacing: true, context: user) == 8)

    let (before, after) = (
      try tpm.keychain.items().filter { !["set", "device"].contains($0.name.account) }, try other.keychain.items()
    )
    #expect(after.map(\.name) == before.map(\.name) && after.map(\.accessControl) == before.map(\.accessControl))
    #expect(after.map(\.created) == before.map(\.created))
    for item in after { #expect(try other.keychain.get(item.name, context: present) == Data(item.name.account.utf8)) }
    #expect(service.prompts.count == 1)
  }

  @Test func damagedAndStrandedItemsAreNamedBesideTheRest() async throws {
    let (scratch, keychain, words) = (try Scratch(), Keychain(enclave: tpm.enclave), SecretBytes("words"))
    try tpm.keychain.add(token, for: item("prints"), accessControl: .biometryCurrentSet)
    try await keychain.export(to: scratch.file("whole"), password: words, context: present)
    presence.changeEnrolledPrints()
    try tpm.extendPCR(7, with: token)
    try tpm.sql("UPDATE keys SET file = x'00' WHERE name = (SELECT key FROM items WHERE account = 'passcode')")

    expectError(.malformedInput, "api/passcode") { try tpm.keychain.items() }
    let entries = try await keychain.entries()
    #expect(entries.count == 11 && entries.filter { (try? $0.item.get()) == nil }.map(\.name) == [item("passcode")])
    expectError(.malformedInput, "api/passcode") {
      try tpm.keychain.export(to: scratch.file("part"), password: words, context: present)
    }
    let report = try await keychain.exportReadable(to: scratch.file("part"), password: words, context: present)
    #expect(report.exportedCount == 6 && report.unreadable.map(\.name.account) == ["passcode", "pcr", "prints"])
    #expect(report.unreadable.map(\.error.code) == [.malformedInput, .policyNotMet, .policyNotMet])
    expectError(.alreadyExists, "api/prints") {
      try tpm.keychain.exportReadable(to: scratch.file("whole"), password: words, replacing: true, context: present)
    }
  }

  @Test func anExportNamesLostItems() throws {
    let scratch = try Scratch()
    try tpm.enclave.blocking.removePasscode()
    let report = try tpm.keychain.export(to: scratch.file("export"), password: SecretBytes("words"), context: user)
    #expect(report.lost.map(\.account) == ["finger", "first", "passcode", "presence", "set", "unlocked"])
    #expect(report.exportedCount == 3)
  }
}
