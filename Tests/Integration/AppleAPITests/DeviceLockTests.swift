import EnclaveSecurity
import EnclaveTestSupport
import EnclaveTesting
import TPMEnclave
import Testing

/// A home with no passcode counts as unlocked.
@Suite struct DeviceLockTests {
  let device: Device
  let bench: Workbench

  init() throws {
    device = try Device()
    bench = try Workbench(sharing: device.tpm, message: "right\n")
  }

  private func command(_ words: String) -> String { "ENCLAVE_HOME=\(device.tpm.home) enclave \(words)" }

  private func readable() -> [String] {
    ["ak", "ck", "dk", "akpu"].filter {
      read(password($0) + [kSecUseAuthenticationUI: kSecUseAuthenticationUIFail]) == "value"
    }
  }

  private func addOneOfEachClass() -> [OSStatus] {
    ["ak", "ck", "dk", "akpu"].map { add(password($0) + [kSecAttrAccessible: $0]) }
  }

  @Test(arguments: Route.allCases) func settingAPasscodeMovesItemsButNotKeys(route: Route) throws {
    try device.runApp(by: route) { () throws in
      #expect(addOneOfEachClass() == [0, 0, 0, errSecAuthFailed] && readable() == ["ak", "ck", "dk"])
      #expect(try add(password("guarded") + [kSecAttrAccessControl: control(.userPresence)]) == errSecAuthFailed)
      let refusal = #expect(throws: NSError.self) {
        try makeKey(enclaveKey, [kSecAttrAccessControl: control(.userPresence)])
      }
      #expect(refusal?.code == -5)
      _ = try makeKey(enclaveKey, tag: "early")

      let names = "[.movedSecrets[].account, .unguardedSecrets[].service]"
      #expect(try bench.report(command("passcode set --passcode-file message"), names) == #"["ak","ck","key:early"]"#)
      #expect(try bench.sh(command("doctor")).text.contains("key:early"))
      _ = try makeKey(enclaveKey, tag: "late")
      try bench.ok(command("lock"))
      device.answer = nil
      #expect(
        try readable() == ["ck", "dk"] && signing(with: findKey("early")) == 0 && signing(with: findKey("late")) == -2)
      try device.tpm.reboot()
      #expect(readable() == ["dk"])
      device.answer = "right"
      #expect(read(password("ak")) == "value" && readable() == ["ak", "ck", "dk"])
    }
  }

  @Test func aPasscodeThatAnotherProgramSetMovesThemAtTheNextUse() throws {
    try device.runApp { () throws in
      _ = addOneOfEachClass()
      try device.setPasscode()
      try device.tpm.enclave.blocking.lock()
      #expect(read(password("ak") + [kSecUseAuthenticationUI: kSecUseAuthenticationUISkip]) == "-25308")
      #expect(readable() == ["ck", "dk"])
    }
  }

  @Test(arguments: [true, false]) func removingThePasscodeOffersToMoveThemBack(keeps: Bool) throws {
    try device.setPasscode()
    try device.runApp { () throws in
      #expect(addOneOfEachClass() == [0, 0, 0, 0])
      try bench.ok(command("lock"))
      try bench.refuses(command("passcode remove"), 2, "--keep-items", "mail/akpu")
      try bench.refuses(command("passcode remove --yes --keep-items"), 6, "locked")
      #expect(readable() == ["ck", "dk"])
      let flags = keeps ? "--keep-items --passcode-file message" : ""
      let report = try bench.report(
        command("passcode remove --yes \(flags)"), "[.keptSecrets, .destroyedSecrets | map(.account)]")
      #expect(report == (keeps ? #"[["ak","ck"],["akpu"]]"# : #"[[],["ak","akpu","ck"]]"#))
      #expect(readable() == (keeps ? ["ak", "ck", "dk"] : ["dk"]))
      #expect(read(password("akpu")) == "\(errSecAuthFailed)")
    }
  }

  @Test(arguments: Route.allCases) func aHomeThatLostItsRecordIsNotUnlocked(route: Route) throws {
    try device.setPasscode()
    try device.runApp(by: route) { () throws in
      #expect(add(password("ak")) == errSecSuccess)
      try FileManager.default.removeItem(atPath: device.tpm.home + "/passcode.pem")
      #expect(add(password("new")) == errSecNotAvailable && words(for: errSecNotAvailable).contains("no record"))
      #expect(code { SecKeyCreateRandomKey(enclaveKey as CFDictionary, $0) } == errSecNotAvailable)
    }
  }
}
