import CEnclaveMU
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import TPMEnclave
import Testing

/// The TPM's owner removes an index, and defines it again with a secret of their own.
@Suite(.softwareTPM) struct RedefinedIndexTests {
  let tpm: SoftwareTPM
  let peer: Peer
  let home: PasscodeHome
  let theirs = SecretBytes("the owner's own secret")

  init() throws {
    tpm = try SoftwareTPM.current
    (peer, home) = (try Peer(tpm), try PasscodeHome(tpm.enclave))
  }

  private func redefine(_ index: NVArea, _ change: (inout TPMS_NV_PUBLIC) throws -> Void = { _ in }) throws {
    var fields = try index.unwritten().fields
    try change(&fields)
    try #require(try peer(["undefine \(index.word)", "define \(NVArea(fields).bytes.hex) \(theirs.word)"]) == .done)
  }

  private func content(of index: NVArea) -> String { [UInt8](repeating: 0, count: Int(index.fields.dataSize)).hex }

  private func key(at position: Int) throws -> EnclaveKey {
    try position == 0 ? home.key(.devicePasscode) : home.key(for: position == 1 ? .firstUnlock : .unlocked)
  }

  @Test(arguments: 0..<3) func theSamePublicAreaCannotBeWritten(position: Int) throws {
    let (key, index) = (try key(at: position), home.indices.all[position])
    #expect(try peer.sign(with: key, home.knowledge()) == .done)
    try redefine(index)
    let known = Knowledge(own: theirs).knowing(theirs, of: index)
    #expect(try peer.sign(with: key, known) == .refused("nv", .nvUninitialized))

    let write = "write \(index.word) \(content(of: index))"
    #expect(try peer(["password \(theirs.word)", write]) == .refused("write", .authUnavailable))
    #expect(
      try peer(["write_as_owner \(index.word) \(content(of: index))"]) == .refused("write_as_owner", .nvAuthorization))
    #expect(try peer(["policy", write]) == .refused("write", .policyFailed))
    if position == 0 {
      let change = try home.indices.passcodePolicy().paths[0]
      #expect(try peer(known.steps(change) + [write]) == .refused("write", .policyCommandCode))
      let ownWriter = try PasscodeIndices.writePolicy(signer: Fixed.publicKey(known.signer)).paths[0]
      #expect(try peer(known.steps(ownWriter + change.suffix(1)) + [write]) == .refused("any", .value))
    } else {
      let policy = try home.indices.policy(of: position == 1 ? .firstUnlock : .unlocked)
      #expect(try peer(known.steps(policy, branch: 1) + [write]) == .refused("secret", .countedWrongSecret))
      if position == 2 {
        #expect(try peer(known.steps(policy, branch: 2) + [write]) == .refused("write", .policyCommandCode))
      }
    }

    // Nor can it be defined as written already.
    #expect(
      try peer(["undefine \(index.word)", "define \(index.bytes.hex) \(theirs.word)"])
        == .refused("define", .attributes))
  }

  @Test(arguments: 0..<3) func anIndexThatTheyCanWriteHasAnotherName(position: Int) throws {
    let (key, index) = (try key(at: position), home.indices.all[position])
    let operands = "\(index.word) \(content(of: index))"
    let variations: [((inout TPMS_NV_PUBLIC) throws -> Void, [String])] = [
      ({ $0.attributes |= 0x2 }, ["write_as_owner \(operands)"]),
      ({ $0.attributes |= 0x4 }, ["password \(theirs.word)", "write \(operands)"]),
      ({ $0.authPolicy = try TPM2B_DIGEST(Policy.empty.digest) }, ["policy", "write \(operands)"]),
    ]
    #expect(try peer.sign(with: key, home.knowledge()) == .done)
    for (change, write) in variations {
      try redefine(index, change)
      #expect(try peer(write) == .done)
      #expect(try peer.sign(with: key, Knowledge().knowing(theirs, of: index)) == .refused("sign", .policyFailed))
    }
  }

  @Test(arguments: [false, true]) func thePasscodeIsNeverSentToTheirIndex(isWritten: Bool) throws {
    let (key, index) = (try home.key(.devicePasscode), home.indices.passcode)
    func sign() throws { _ = try key.blocking.signature(for: payload, context: context()) }
    #expect(try tpm.recordBus(sign).commandCodes.contains(CommandCode.policySecret.rawValue))
    try redefine(index) { if isWritten { $0.attributes |= 0x2 } }
    if isWritten { #expect(try peer(["write_as_owner \(index.word) \(content(of: index))"]) == .done) }

    let bus = try tpm.recordBus {
      for operation in [sign, { try home.unlock() }, home.changePasscode] {
        expectError(.policyNotMet, "passcode", operation)
      }
    }
    let proofs: [CommandCode] = [.policySecret, .policyNV, .nvChangeAuth]
    #expect(Set(bus.commandCodes).isDisjoint(with: proofs.map(\.rawValue)))
    #expect(try peer.failedTries() == 0)
  }

  @Test(arguments: PasscodeIndices.Token.allCases) func aTokensIndexComesBackAtTheNextUnlock(
    token: PasscodeIndices.Token
  )
    throws
  {
    let (key, index) = (try home.key(for: token), home.indices[token])
    let removal = { _ = try peer.result(of: ["undefine \(index.word)"]) }
    for damage in [removal, { try redefine(index) }] {
      try damage()
      expectError(.authenticationRequired, cause: token == .unlocked ? .locked : .needsFirstUnlock) {
        try key.blocking.signature(for: payload)
      }
      try home.unlock()
      #expect(try peer.sign(with: key, home.knowledge()) == .done)
      #expect(try peer.sign(with: key, Knowledge().knowing(theirs, of: index)) == .refused("secret", .wrongSecret))
    }
    #expect(try peer.failedTries() == 0)
  }

  /// Their index may count wrong guesses, though ours does not.
  @Test(arguments: PasscodeIndices.Token.allCases) func aStrangeIndexAtATokensHandleIsLeftAlone(
    token: PasscodeIndices.Token
  )
    throws
  {
    let (key, index) = (try home.key(for: token), home.indices[token])
    try redefine(index) { $0.attributes |= 0x2 }
    #expect(try peer(["write_as_owner \(index.word) 00"]) == .done)
    let name = try peer.result(of: ["name \(index.word)"])
    let error = #expect(throws: EnclaveError.self) { try key.blocking.signature(for: payload, context: context()) }
    #expect(error?.code == .policyNotMet)
    #expect(try peer.result(of: ["name \(index.word)"]) == name)
    #expect(try peer.failedTries() == 0)

    #expect(try peer(["undefine \(index.word)"]) == .done)
    #expect(try key.publicKey.isValidSignature(key.blocking.signature(for: payload, context: context()), for: payload))
  }

  @Test(arguments: PasscodeIndices.Token.allCases) func anIndexSwappedInDuringAnUnlockIsNotWritten(
    token: PasscodeIndices.Token
  )
    throws
  {
    let (index, policy, ours) = (home.indices[token], try home.indices.policy(of: token), SecretBytes("a new token"))
    let known = try home.knowledge().with(own: ours)
    try tpm.reboot()
    let replace = try known.steps(policy) + ["change \(index.word) \(ours.word)"]
    let write = try known.steps(policy, branch: 1) + ["write \(index.word) 00"]
    #expect(try peer(replace) == .done)
    try redefine(index)
    #expect(try peer(write) == .refused("write", .wrongSecret))
    #expect(try [peer(replace), peer(write)] == [.done, .done])
  }
}
