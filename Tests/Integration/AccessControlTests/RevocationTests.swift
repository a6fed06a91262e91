import EnclaveTPMStructures
import EnclaveTesting
import TPMEnclave
import Testing

/// What the TPM says to someone who kept a secret that was once good.
@Suite(.softwareTPM) struct RevocationTests {
  let tpm: SoftwareTPM
  let peer: Peer
  let home: PasscodeHome
  let before: Knowledge

  init() throws {
    tpm = try SoftwareTPM.current
    (peer, home) = (try Peer(tpm), try PasscodeHome(tpm.enclave))
    before = try home.knowledge()
  }

  @Test func aChangeEndsTheOldPasscodeAndBothTokens() throws {
    let keys = try [home.key(.devicePasscode), home.key(for: .firstUnlock), home.key(for: .unlocked)]
    for key in keys { #expect(try peer.sign(with: key, before) == .done) }
    try home.changePasscode()
    for (key, refusal) in zip(keys, [Refusal.countedWrongSecret, .wrongSecret, .wrongSecret]) {
      #expect(try peer.sign(with: key, before) == .refused("secret", refusal))
      #expect(try peer.sign(with: key, home.knowledge(newPasscode)) == .done)
    }
  }

  @Test func onlyThePasscodeChangesThePasscode() throws {
    let (policy, change) = (try home.indices.passcodePolicy(), "change \(home.indices.passcode.word) 01")
    #expect(try peer([change]) == .refused("change", .authType))
    #expect(try peer(["policy", change]) == .refused("change", .policyFailed))
    #expect(try peer(before.steps(policy) + [change]) == .refused("change", .countedWrongSecret))
    #expect(try peer(before.with(own: home.authValue(ofPasscode: passcode)).steps(policy) + [change]) == .done)
  }

  @Test func settingTheSamePasscodeAfterARemovalRevivesNothing() throws {
    let keys = try [home.key(.devicePasscode), home.key(for: .firstUnlock), home.key(for: .unlocked)]
    for key in keys { #expect(try peer.sign(with: key, before) == .done) }
    try home.enclave.blocking.removePasscode()
    let again = try PasscodeHome(home.enclave)
    for (key, index) in zip(keys, again.indices.all) {
      #expect(try peer.sign(with: key, before) == .refused("secret", .noSuchHandle))
      let steps = try again.knowledge().steps([.prove(index)])
      #expect(try peer("sign", with: key.blob, after: steps) == .refused("sign", .policyFailed))
    }
  }

  @Test func lockingEndsACopyOfTheToken() throws {
    let key = try home.key(for: .unlocked)
    #expect(try peer.sign(with: key, before) == .done)
    #expect(try home.enclave.blocking.lock())
    #expect(try peer.sign(with: key, before) == .refused("secret", .wrongSecret))
    #expect(try peer.sign(with: key, Knowledge()) == .refused("secret", .wrongSecret))
    #expect(try peer.sign(with: home.key(for: .firstUnlock), before) == .done)

    // Nor can the copy put itself back.
    let index = home.indices[.unlocked]
    let token = try #require(before.authValues[index.handle])
    let locking = try before.with(own: token).steps(home.indices.policy(of: .unlocked), branch: 2)
    #expect(try peer(locking + ["change \(index.word) \(token.word)"]) == .refused("change", .wrongSecret))

    try home.unlock()
    #expect(try peer.sign(with: key, before) == .refused("secret", .wrongSecret))
    #expect(try peer.sign(with: key, home.knowledge()) == .done)
  }

  @Test func aTokenOutlivesASuspendAndNotARebootOrAPowerCut() throws {
    let keys = try PasscodeIndices.Token.allCases.map(home.key)
    try tpm.suspend()
    for restart in [tpm.reboot, tpm.cutPower] {
      let old = try home.knowledge()
      for key in keys { #expect(try peer.sign(with: key, old) == .done) }
      try restart()
      for (token, key) in zip(PasscodeIndices.Token.allCases, keys) {
        #expect(try peer.sign(with: key, old) == .refused("nv", .nvUninitialized))
        // The token alone cannot write its index.
        let (index, own) = (home.indices[token], try #require(old.authValues[home.indices[token].handle]))
        let write = "write \(index.word) 00"
        #expect(try peer(["password \(own.word)", write]) == .refused("write", .authUnavailable))
        let path = try home.indices.policy(of: token).paths[1].dropFirst()
        #expect(try peer(old.with(own: own).steps(Array(path)) + [write]) == .refused("any", .value))
      }
      try home.unlock()
      for key in keys {
        #expect(try peer.sign(with: key, old) == .refused("secret", .wrongSecret))
        #expect(try peer.sign(with: key, home.knowledge()) == .done)
      }
    }
  }

  @Test(arguments: 0..<3) func neitherATicketNorAHierarchyStandsInForTheSecret(position: Int) throws {
    let key = try [home.key(.devicePasscode), home.key(for: .firstUnlock), home.key(for: .unlocked)][position]
    let index = home.indices.all[position]
    let old = try #require(before.authValues[index.handle])
    func sign(_ steps: String...) throws -> Outcome {
      try peer("sign", with: key.blob, after: ["policy", "ticket"] + steps)
    }

    #expect(try peer(["policy", "mint \(index.word) \(old.word)"]) == .done)
    try home.changePasscode()
    let new = try #require(try home.knowledge(newPasscode).authValues[index.handle])
    // The ticket is still good, which is why PolicySecret is not enough.
    #expect(try sign("nv \(index.word) \(new.word)") == .done)
    #expect(try sign() == .refused("sign", .policyFailed))
    #expect(
      try sign("nv \(index.word) \(old.word)") == .refused("nv", position == 0 ? .countedWrongSecret : .wrongSecret))
    for step in ["nv_as_owner", "nv_as_platform"] {
      #expect(try sign("\(step) \(index.word)") == .refused(step, .nvAuthorization))
    }
    #expect(try sign("nv_by_policy \(index.word)") == .refused("nv_by_policy", .authUnavailable))
  }
}
