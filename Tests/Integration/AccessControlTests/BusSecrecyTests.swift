import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import TPMEnclave
import Testing

@Suite(.softwareTPM) struct BusSecrecyTests {
  let tpm: SoftwareTPM
  let peer: Peer

  init() throws {
    tpm = try SoftwareTPM.current
    peer = try Peer(tpm)
  }

  @Test func nothingSecretCrossesInAHomesWholeLife() throws {
    let (wrong, stranger) = (SecretBytes("a mistyped secret"), try SoftwareP256Key())
    var secrets = [passcode, newPasscode, password, wrong]
    let bus = try tpm.recordBus {
      let home = try PasscodeHome(tpm.enclave)
      func noteSecrets() throws {
        secrets += try [passcode, newPasscode, wrong].flatMap { try home.knowledge($0).authValues.values }
      }
      func use(_ key: EnclaveKey, _ context: AuthenticationContext) throws {
        _ = try key.blocking.signature(for: payload, context: context)
        let shared = try key.blocking.sharedSecret(with: stranger.publicKey, context: context)
        #expect(try shared == stranger.sharedSecret(with: key.publicKey))
        secrets.append(shared.bytes)
        try noteSecrets()
      }
      let keys = try [
        home.key([.devicePasscode, .applicationPassword], .whenUnlocked, pcrs: [7]), home.key(.applicationPassword),
        home.key(.userPresence), home.key(for: .unlocked), home.key(for: .firstUnlock), home.key(pcrs: [7]), home.key(),
      ]
      for key in keys.prefix(2) { secrets += try [password, wrong].map(key.authValue(ofPassword:)) }
      for key in keys { try use(key, context()) }

      for (key, bad) in [
        (keys[0], context(passcode: wrong)), (keys[0], context(password: wrong)), (keys[1], context(password: wrong)),
      ] {
        expectError(.authenticationFailed, "rong") { try key.blocking.signature(for: payload, context: bad) }
        expectError(.authenticationFailed, "rong") {
          try key.blocking.sharedSecret(with: stranger.publicKey, context: bad)
        }
        try use(key, context())
      }
      expectError(.authenticationFailed, "rong") { try home.unlock(wrong) }
      expectError(.authenticationFailed, "rong") {
        try home.enclave.blocking.changePasscode(context: context(passcode: wrong, new: newPasscode))
      }

      #expect(try home.enclave.blocking.lock())
      try use(keys[3], context())
      try tpm.reboot()
      try use(keys[4], context())
      try home.changePasscode()
      try use(keys[0], context(passcode: newPasscode))
      _ = try (home.enclave.blocking.status(), home.enclave.blocking.diagnose())
      try home.enclave.blocking.removePasscode()
    }
    #expect(bus.contains(stranger.publicKey.x), "the log does show what is sent in clear")
    let audit = expectSecrecy(of: secrets, on: bus)
    let expected = [
      "NV_DefineSpace", "NV_Write", "NV_ChangeAuth", "Create", "PolicySecret", "PolicyNV", "Sign", "ECDH_ZGen",
    ]
    #expect(audit.salted.isSuperset(of: expected))
    #expect(audit.refused.isSuperset(of: ["PolicySecret", "NV_Read", "Sign", "ECDH_ZGen"]))
  }

  @Test func theOwnerAndLockoutPasswordsNeverCross() throws {
    let (owner, wrong) = (SecretBytes("the-owner-password"), SecretBytes("a mistyped secret"))
    _ = try tpm.enclave.blocking.createKey()
    try tpm.tool("tpm2_changeauth", "-c", "o", "the-owner-password").succeeded()
    func given(owner: SecretBytes? = nil, lockout: SecretBytes? = nil) -> AuthenticationContext {
      AuthenticationContext(credentials: .fixed(passcode: passcode, ownerPassword: owner, lockoutPassword: lockout))
    }
    var lockout = SecretBytes.empty
    let enclave = tpm.enclave.blocking
    let bus = try tpm.recordBus {
      expectError(.authenticationFailed, "owner password") { try enclave.setPasscode(context: given(owner: wrong)) }
      try enclave.setPasscode(context: given(owner: owner))
      try enclave.removePasscode(context: given(owner: owner))
      try enclave.setUpLockout { lockout = $0 }
      try enclave.resetLockout(context: given(lockout: lockout))
      expectError(.authenticationFailed, "lockout password") {
        try enclave.resetLockout(context: given(lockout: wrong))
      }
    }
    let audit = expectSecrecy(of: [passcode, owner, lockout, wrong], on: bus)
    #expect(audit.salted.isSuperset(of: ["NV_UndefineSpace", "HierarchyChangeAuth", "DictionaryAttackLockReset"]))
    #expect(audit.refused == ["NV_DefineSpace", "DictionaryAttackLockReset"])
  }

  @Test func theChecksSeeThePeersCarelessness() throws {
    let home = try PasscodeHome(tpm.enclave)
    let key = try home.key([.devicePasscode, .applicationPassword])
    let known = try home.knowledge().with(own: key.authValue(ofPassword: password))
    let bus = try tpm.recordBus { () throws in
      #expect(try peer("agree", with: key.blob, after: known.steps(key.policy)) == .done)
    }
    #expect(try bus.contains(home.authValue(ofPasscode: passcode)))
    #expect(
      BusAudit(bus).faults == [
        "PolicySecret has a password in clear.", "PolicyNV has a password in clear.",
        "ECDH_ZGen proves a secret in an unsalted session.", "ECDH_ZGen is not encrypted.",
      ])
  }

  private func expectSecrecy(of secrets: [SecretBytes], on bus: BusLog) -> BusAudit {
    var seen: [SecretBytes] = []
    for secret in secrets where !seen.contains(secret) {
      seen.append(secret)
      #expect(secret.count >= 16 && !bus.contains(secret.prefix(16)), "secret \(seen.count)")
    }
    let audit = BusAudit(bus)
    #expect(audit.faults == [])
    return audit
  }
}
