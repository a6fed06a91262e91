import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

private let peerFolder = repositoryRoot + "/Tests/Integration/AccessControlTests/peer"

/// A failure here means that stored keys would be stranded. Mend the code, and never the frozen values.
@Suite struct FrozenPolicyTests {
  let frozen: [String]

  init() throws {
    frozen = lines(String(decoding: try Files.read(peerFolder + "/frozen-policies.txt", limit: 1 << 20), as: UTF8.self))
  }

  @Test func theLibraryComputesTheFrozenValues() throws {
    let writing = try PasscodeIndices.writePolicy(signer: Fixed.publicKey(Fixed.writerScalar))
    let indices = try PasscodeIndices(handles: [0x0180_0001, 0x0190_0002, 0x01BF_FFFF], writeBranch: writing.digest)
    var computed = ["W \(writing.digest.hex)"]
    let policies = try [indices.passcodePolicy(), indices.policy(of: .firstUnlock), indices.policy(of: .unlocked)]
    for (label, (policy, index)) in zip(["P", "F", "U"], zip(policies, indices.all)) {
      computed += ["\(label) policy \(policy.digest.hex)", "\(label) name \(index.name.hex)"]
    }
    for user in KeyRules.User.allCases {
      computed += try digests("\(user)", user, indices, Fixed.presence(for: user))
    }
    computed += try digests("presenceWithNoService", .presence, indices, nil)
    #expect(Array(computed.difference(from: frozen)) == [])
  }

  @Test(.softwareTPM) func trialSessionsComputeTheFrozenValues() throws {
    let tpm = try SoftwareTPM.current
    let trial = try tpm.tool(python, "-B", peerFolder + "/trial_digests.py", tpm.tcti).succeeded().text
    #expect(Array(lines(trial).difference(from: frozen)) == [])
  }

  @Test(.softwareTPM) func newKeysHaveTheFrozenAttributes() throws {
    let enclave = try SoftwareTPM.current.enclave.blocking
    let context = AuthenticationContext(
      credentials: .fixed(passcode: SecretBytes("sesame"), password: SecretBytes("rye")))
    try enclave.setPasscode(context: context)
    func key(
      _ flags: AccessControl.Flags = [], _ accessibility: AccessControl.Accessibility = .always, pcrs: Set<Int> = []
    ) throws -> EnclaveKey {
      let control = try AccessControl(flags.union(.privateKeyUsage), accessibility: accessibility, pcrs: pcrs)
      return try enclave.createKey(accessControl: control, context: context)
    }
    let expected: [(EnclaveKey, UInt32)] = try [
      (key(), 0x60472), (key(.devicePasscode), 0x60432), (key([], .whenUnlocked), 0x60432),
      (key(pcrs: [7]), 0x60432), (key(.applicationPassword), 0x600B2),
      (key([.applicationPassword, .userPresence], .afterFirstUnlock), 0x600B2),
    ]
    for (key, attributes) in expected {
      #expect(key.blob.publicArea.attributes.rawValue == attributes)
      #expect(key.blob.publicArea.authPolicy == key.policy?.digest ?? [])
    }
  }

  private func digests(_ name: String, _ user: KeyRules.User, _ indices: PasscodeIndices, _ presence: PresenceBinding?)
    throws -> [String]
  {
    let values = try PCRValues(
      Dictionary(uniqueKeysWithValues: [7, 11, 23].map { ($0, Array(repeating: UInt8($0), count: 32)) }))
    var found: [String] = []
    for availability in KeyRules.Availability.allCases {
      for pcrs in [nil, values] {
        for hasPassword in [false, true] {
          let rules = KeyRules(
            user: user, availability: availability, pcrs: Set(pcrs?.indices ?? []), hasPassword: hasPassword)
          let policy = try rules.policy(
            indices: rules.dependsOnPasscode ? indices : nil, presence: presence, pcrs: pcrs)
          let label = "\(name)+\(availability)\(pcrs == nil ? "" : "+pcrs")\(hasPassword ? "+password" : "")"
          found.append("\(label) \(policy?.digest.hex ?? "none")")
        }
      }
    }
    return found
  }
}

private func lines(_ text: String) -> [String] { text.split(separator: "\n").map(String.init) }
