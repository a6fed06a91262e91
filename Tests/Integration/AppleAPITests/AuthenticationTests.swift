import EnclaveLocalAuthentication
import EnclaveTestSupport
import EnclaveTesting
import TPMEnclave
import Testing

@Suite struct LocalAuthenticationTests {
  let device: Device

  init() throws { device = try Device() }

  private var quietly: Query { [kSecUseAuthenticationUI: kSecUseAuthenticationUIFail] }

  @Test(arguments: Route.allCases) func canEvaluateNamesWhatIsMissing(route: Route) throws {
    try device.runApp(by: route) { () throws in
      let (context, finger) = (LAContext(), LAPolicy.deviceOwnerAuthenticationWithBiometrics)
      #expect(context.obstacle(to: .deviceOwnerAuthentication) == .passcodeNotSet && context.evaluate() == -5)
      try device.setPasscode()
      #expect(context.obstacle(to: .deviceOwnerAuthentication) == nil)
      #expect(context.obstacle(to: finger) == .biometryNotAvailable && context.biometryType == .none)
      #expect(context.obstacle(to: .deviceOwnerAuthenticationWithWatch) == .watchNotAvailable)
      let presence = try device.tpm.startPresence()
      let prints = context.evaluatedPolicyDomainState
      #expect(context.obstacle(to: finger) == nil && context.biometryType == .touchID)
      presence.changeEnrolledPrints()
      #expect(prints != nil && prints != context.evaluatedPolicyDomainState)
      presence.removeEnrolledPrints()
      #expect(context.obstacle(to: finger) == .biometryNotEnrolled && context.biometryType == .touchID)
      #expect(presence.prompts.isEmpty && device.questions == 0)
    }
  }

  @Test(arguments: Route.allCases) func thePasscodeIsReallyCheckedAndThenServes(route: Route) throws {
    try device.setPasscode()
    try device.runApp(by: route) { () throws in
      let guarded: Query = [kSecAttrAccessControl: try control(.devicePasscode)]
      _ = try makeKey(enclaveKey, tag: "key", guarded)
      #expect(add(password("a") + guarded) == errSecSuccess && device.questions == 0)
      let context = LAContext()
      let using: Query = [kSecUseAuthenticationContext: context]
      device.answer = nil
      #expect(context.evaluate() == LAError.userCancel.rawValue && read(password("a")) == "\(errSecUserCanceled)")
      device.answer = "wrong"
      #expect(
        context.evaluate() == LAError.authenticationFailed.rawValue && read(password("a")) == "\(errSecAuthFailed)")
      device.answer = "right"
      #expect(context.evaluate() == 0)
      let asked = device.questions
      context.interactionNotAllowed = true
      let key = try findKey("key", using)
      #expect(read(password("a") + using) == "value" && signing(with: key) == 0 && device.questions == asked)
      #expect(read(password("a") + quietly) == "\(errSecInteractionNotAllowed)")
      context.invalidate()
      #expect(context.evaluate() == LAError.invalidContext.rawValue && signing(with: key) == -10)
    }
  }

  @Test(arguments: Route.allCases) func oneFingerServesEveryKeyAndItemThatAFingerOpens(route: Route) throws {
    let presence = try device.tpm.startPresence()
    try device.setPasscode()
    try device.runApp(by: route) { () throws in
      let flags: [SecAccessControlCreateFlags] = [.userPresence, .biometryAny, .biometryCurrentSet]
      for flag in flags + [.devicePasscode] {
        _ = try makeKey(enclaveKey, tag: "\(flag)", [kSecAttrAccessControl: control([flag, .privateKeyUsage])])
        #expect(try add(password("\(flag)") + [kSecAttrAccessControl: control(flag)]) == errSecSuccess)
      }
      let context = LAContext()
      let using: Query = [kSecUseAuthenticationContext: context]
      presence.enqueue(.refuse, .cancel)
      #expect((0..<3).map { _ in context.evaluate(.deviceOwnerAuthenticationWithBiometrics) } == [-1, -2, 0])
      for flag in flags {
        #expect(try read(password("\(flag)") + using) == "value" && signing(with: findKey("\(flag)", using)) == 0)
      }
      #expect(presence.prompts.count == 3 && presence.prompts[2].contains("pay the rent") && device.questions == 0)
      let byPasscode = password("\(SecAccessControlCreateFlags.devicePasscode)")
      #expect(read(byPasscode + using + quietly) == "\(errSecInteractionNotAllowed)")
    }
  }

  @Test(arguments: Route.allCases) func theSystemsPromptIsNoFinger(route: Route) throws {
    let presence = try device.tpm.startPresence()
    try device.setPasscode()
    try device.runApp(by: route) { () throws in
      #expect(try add(password("present") + [kSecAttrAccessControl: control(.userPresence)]) == errSecSuccess)
      #expect(try add(password("finger") + [kSecAttrAccessControl: control(.biometryAny)]) == errSecSuccess)
      let context = LAContext()
      let using: Query = [kSecUseAuthenticationContext: context]
      #expect(context.evaluate() == 0 && read(password("present") + using) == "value" && presence.prompts.count == 1)
      #expect(read(password("finger") + using + quietly) == "\(errSecInteractionNotAllowed)")
    }
  }

  @Test(arguments: Route.allCases) func withNoContextEachUseAsksUnlessItMayNot(route: Route) throws {
    let presence = try device.tpm.startPresence()
    try device.setPasscode()
    try device.runApp(by: route) { () throws in
      let guarded: Query = [kSecAttrAccessControl: try control(.userPresence)]
      #expect([add(password("a") + guarded), add(password("b"), "plain")] == [0, 0])
      _ = try makeKey(enclaveKey, tag: "key", guarded)
      #expect(status(of: password("a")) == errSecSuccess && status(of: password("a") + quietly) == -25308)
      #expect(
        read([kSecClass: kSecClassGenericPassword, kSecUseAuthenticationUI: kSecUseAuthenticationUISkip]) == "plain")
      #expect(update(password("a") + quietly, [kSecValueData: data("new")]) == errSecInteractionNotAllowed)
      #expect(update(password("a"), [kSecAttrSynchronizable: true]) == errSecParam)
      let silent = LAContext()
      silent.interactionNotAllowed = true
      #expect(
        try silent.evaluate() == -1004 && signing(with: findKey("key", [kSecUseAuthenticationContext: silent])) == -1004
      )
      #expect(presence.prompts.isEmpty)
      #expect(read(password("a") + [kSecUseOperationPrompt: "see the mail"]) == "value")
      presence.enqueue(.approve, .cancel)
      #expect(try [signing(with: findKey("key")), signing(with: findKey("key"))] == [0, LAError.userCancel.rawValue])
      #expect(presence.prompts.count == 3 && presence.prompts[0].contains("see the mail"))
    }
  }

  @Test func anApplicationPasswordComesFromTheContext() throws {
    try device.runApp { () throws in
      func using(_ secret: String) -> Query {
        let context = LAContext()
        #expect(context.setCredential(data(secret), type: .applicationPassword))
        #expect(context.isCredentialSet(.applicationPassword) && !context.setCredential(nil, type: .smartCardPIN))
        return [kSecUseAuthenticationContext: context]
      }
      #expect(try add(password("a") + [kSecAttrAccessControl: control(.applicationPassword)] + using("sesame")) == 0)
      #expect([read(password("a") + using("sesame")), read(password("a") + using("barley"))] == ["value", "-25293"])
      #expect(device.questions == 0)
    }
  }

  @Test func invalidatingAContextWithdrawsItsPrompt() async throws {
    let presence = try device.tpm.startPresence()
    try device.setPasscode()
    let context = LAContext()
    try await Enclave.$current.withValue(device.enclave(by: .tpm)) { () async throws in
      #expect(try await context.evaluateAccessControl(control([]), operation: .useItem, localizedReason: "read"))
      presence.enqueue(.hold)
      Thread.detachNewThread {
        while !presence.waitForPrompts(1) {}
        context.invalidate()
      }
      let error = await #expect(throws: LAError.self) {
        try await context.evaluateAccessControl(control(.biometryAny), operation: .useKeySign, localizedReason: "sign")
      }
      #expect(error?.code == .appCancel && presence.waitForWithdrawals(1))
    }
  }
}
