import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import TPMEnclave
import Testing

/// The values that peer/trial_digests.py uses too.
enum Fixed {
  static let writerScalar = [UInt8](repeating: 0x11, count: 32)
  static let serviceScalar = [UInt8](repeating: 0x22, count: 32)

  static func publicKey(_ scalar: [UInt8]) throws -> P256PublicKey {
    try SoftwareP256Key(scalar: SecretBytes(scalar)).publicKey
  }

  static func presence(for user: KeyRules.User, uid: UInt32 = 1000, prints: UInt8 = 0x33) throws -> PresenceBinding? {
    try user.factor.map {
      PresenceBinding(
        serviceKey: try publicKey(serviceScalar), user: uid,
        enrolledSet: $0 == .biometryCurrentSet ? Array(repeating: prints, count: 32) : [])
    }
  }
}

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
    let home = try PasscodeHome(SoftwareTPM.current.enclave)
    let expected: [(EnclaveKey, UInt32)] = try [
      (home.key(), 0x60472), (home.key(.devicePasscode), 0x60432), (home.key([], .whenUnlocked), 0x60432),
      (home.key(pcrs: [7]), 0x60432), (home.key(.applicationPassword), 0x600B2),
      (home.key([.applicationPassword, .userPresence], .afterFirstUnlock), 0x600B2),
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
