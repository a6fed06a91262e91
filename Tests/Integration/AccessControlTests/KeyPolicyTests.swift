import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import TPMEnclave
import Testing

/// What the TPM says to someone who has a key's blob and not its credential.
@Suite(.softwareTPM) struct KeyPolicyTests {
  let tpm: SoftwareTPM
  let peer: Peer
  let home: PasscodeHome

  init() throws {
    tpm = try SoftwareTPM.current
    (peer, home) = (try Peer(tpm), try PasscodeHome(tpm.enclave))
  }

  private func guardedKeys(in home: PasscodeHome) throws -> [EnclaveKey] {
    try [
      home.key(.devicePasscode), home.key(.userPresence), home.key([], .afterFirstUnlock), home.key([], .whenUnlocked),
      home.key([], .whenPasscodeSet), home.key(.userPresence, .whenUnlocked),
      home.key(.userPresence, .afterFirstUnlock),
      home.key(pcrs: [7]), home.key(.applicationPassword),
      home.key([.devicePasscode, .applicationPassword], .whenUnlocked, pcrs: [7, 11]),
    ]
  }

  private func satisfying(_ key: EnclaveKey, in home: PasscodeHome) throws -> [String] {
    try home.knowledge().with(own: key.needsPassword ? key.authValue(ofPassword: password) : .empty).steps(key.policy)
  }

  @Test func eachKeyOpensWithItsCredentialAndNotWithAnEmptySession() throws {
    let plain = try home.key()
    for command in ["sign", "agree"] { #expect(try peer(command, with: plain.blob) == .done) }
    for key in try guardedKeys(in: home) {
      for command in ["sign", "agree"] {
        let label: Comment = "\(key.accessControl)"
        #expect(try peer(command, with: key.blob, after: satisfying(key, in: home)) == .done, label)
        #expect(try peer(command, with: key.blob) == .refused(command, .authUnavailable), label)
        #expect(try peer(command, with: key.blob, after: ["policy"]) == .refused(command, .policyFailed), label)
      }
    }
    #expect(try peer.failedTries() == 0)
  }

  @Test func theSatisfiedPolicyOfOtherRulesOpensNothing() throws {
    let keys = try guardedKeys(in: home)
    var samePolicy: [[Int]] = []
    for (index, other) in keys.enumerated() {
      let steps = try satisfying(other, in: home)
      for (target, key) in keys.enumerated() where target != index {
        if key.policy == other.policy {
          samePolicy.append([index, target])
        } else {
          #expect(
            try peer("sign", with: key.blob, after: steps) == .refused("sign", .policyFailed), "\(index) on \(target)")
        }
      }
    }
    // With no service, user presence is the passcode; and `whenPasscodeSet` is `whenUnlocked`.
    #expect(samePolicy == [[0, 1], [1, 0], [3, 4], [4, 3]])
  }

  @Test func anotherHomeWithTheSamePasscodeOpensNothing() throws {
    let other = try PasscodeHome(tpm.enclaveWithNewHome())
    for (ours, theirs) in try zip(guardedKeys(in: home), guardedKeys(in: other)) where ours.pinnedIndices != nil {
      let steps = try satisfying(theirs, in: other)
      #expect(try peer("sign", with: theirs.blob, after: steps) == .done)
      // A password key's PolicyOR is over the other key's branches, and so passes.
      #expect(try peer("sign", with: ours.blob, after: steps) == .refused("sign", .policyFailed))
    }
  }

  @Test func aWrongSecretIsRefusedAndOnlyAGuessableOneIsCounted() throws {
    let (known, wrong) = (try home.knowledge(), try SecretBytes.random(count: 32))
    for token in PasscodeIndices.Token.allCases {
      let guess = known.knowing(wrong, of: home.indices[token])
      #expect(try peer.sign(with: home.key(for: token), guess) == .refused("secret", .wrongSecret))
    }
    #expect(try peer.failedTries() == 0)
    #expect(
      try peer.sign(with: home.key(.devicePasscode), home.knowledge(wrong)) == .refused("secret", .countedWrongSecret))
    let key = try home.key(.applicationPassword)
    for guess in [wrong, .empty] {
      #expect(try peer.sign(with: key, known.with(own: guess)) == .refused("sign", .countedWrongSecret))
    }
    #expect(try peer.failedTries() == 3)
  }

  @Test func thePasswordAloneDoesNotOpenAKeyThatWantsMore() throws {
    let key = try home.key([.devicePasscode, .applicationPassword])
    let known = try home.knowledge().with(own: key.authValue(ofPassword: password))
    #expect(try peer.sign(with: key, known) == .done)
    #expect(
      try peer("sign", with: key.blob, after: ["password \(known.own.word)"]) == .refused("sign", .authUnavailable))
    let certifying = try known.steps(key.policy, branch: 1)
    #expect(try peer("sign", with: key.blob, after: certifying) == .refused("sign", .policyCommandCode))
  }

  @Test func notEvenThePasswordsHolderCanCopyAKeyWithoutIt() throws {
    let key = try home.key(.applicationPassword)
    let known = try Knowledge(own: key.authValue(ofPassword: password))
    #expect(try peer("copy", with: key.blob) == .refused("copy", .authType))
    #expect(try peer("copy", with: key.blob, after: ["password \(known.own.word)"]) == .refused("copy", .authType))
    #expect(try peer("copy", with: key.blob, after: known.steps(key.policy)) == .refused("copy", .policyFailed))
    #expect(
      try peer("copy", with: key.blob, after: known.steps(key.policy, branch: 1))
        == .refused("copy", .policyCommandCode))

    // A key with no password can be copied, and the copy keeps its policy.
    let guarded = try home.key(.devicePasscode)
    let copy = try peer.key(from: [peer.load(guarded.blob), "copy"])
    #expect(try peer("sign", with: copy, after: satisfying(guarded, in: home)) == .done)
    #expect(try peer("sign", with: copy) == .refused("sign", .authUnavailable))
  }

  @Test func aChangedPCRClosesItsKeyUntilTheNextBoot() throws {
    let key = try home.key(pcrs: [7, 11])
    try tpm.extendPCR(8, with: payload)
    #expect(try peer.sign(with: key, Knowledge()) == .done)
    try tpm.extendPCR(11, with: payload)
    #expect(try peer.sign(with: key, Knowledge()) == .refused("sign", .policyFailed))
    try tpm.reboot()
    #expect(try peer.sign(with: key, Knowledge()) == .done)
  }

  /// The library makes none of these keys without a presence service, so the peer makes them and signs in its place.
  @Test func anApprovalServesOnlyItsOwnSignerUserAndFactor() throws {
    let known = try home.knowledge()
    var impostor = known
    impostor.signer = Fixed.writerScalar
    for user in KeyRules.User.allCases where user.factor != nil {
      let rules = KeyRules(user: user)
      func policy(_ presence: PresenceBinding?) throws -> Policy {
        try #require(try rules.policy(indices: home.indices, presence: presence, pcrs: nil))
      }
      let own = try policy(Fixed.presence(for: user))
      let attributes = rules.attributes.union(.sign).rawValue
      let key = try peer.key(from: ["create \(attributes.word) \(own.digest.hex)"])
      for path in own.paths { #expect(try peer("sign", with: key, after: known.steps(path)) == .done, "\(user)") }
      #expect(try peer("sign", with: key) == .refused("sign", .authUnavailable))
      #expect(try peer("sign", with: key, after: ["policy"]) == .refused("sign", .policyFailed))

      let approved = try #require(own.paths.last)
      var attempts = [
        impostor.steps(approved), known.steps(approved.filter { $0 != .prove(home.indices[.firstUnlock]) }),
      ]
      var references = [try Fixed.presence(for: user, uid: 1001)?.reference(for: #require(user.factor))]
      references.append(try Fixed.presence(for: user)?.reference(for: user == .presence ? .biometry : .presence))
      if user.factor == .biometryCurrentSet {
        references.append(try Fixed.presence(for: user, prints: 0x44)?.reference(for: .biometryCurrentSet))
      }
      for case let reference? in references {
        attempts.append(
          known.steps(
            approved.map { if case .signed(let key, _) = $0 { .signed(key: key, reference: reference) } else { $0 } }))
      }
      for steps in attempts {
        let refusal: Outcome = user.takesEither ? .refused("any", .value) : .refused("sign", .policyFailed)
        #expect(try peer("sign", with: key, after: steps) == refusal, "\(user)")
      }
    }
  }
}
