import EnclaveCoding
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures
import FoundationEssentials

/// systemd's file of signed PCR values, as `systemd-measure sign` writes it.
struct BootSignatures {
  struct Entry {
    let pcrs: [Int]
    let fingerprint: [UInt8]
    let policy: [UInt8]
    let signature: [UInt8]
  }

  private static let variable: String = "ENCLAVE_BOOT_SIGNATURES"
  private static let folders: [String] = [
    "/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd", "/.extra",
  ]
  private static let bank: String = "sha256"

  /// Those with no policy reference, which later versions of systemd add for other purposes.
  let entries: [Entry]
  private let file: JSONObject

  init(parsing input: Data) throws {
    let malformed = EnclaveError(
      .malformedInput, "It is not a file of PCR signatures.", hint: "Give what `systemd-measure sign` writes.")
    file = try JSONObject(parsing: input)
    guard let objects = file.has(Self.bank) ? file.objects(Self.bank) : [] else { throw malformed }
    entries = try objects.filter { $0.string("ref")?.isEmpty != false }.map { object in
      guard let pcrs = object.integers("pcrs"), pcrs.allSatisfy(PCRValues.validIndices.contains),
        let fingerprint = object.string("pkfp").flatMap([UInt8].init(hex:)),
        let policy = object.string("pol").flatMap([UInt8].init(hex:)),
        let signature = object.string("sig").flatMap([UInt8].init(base64:))
      else { throw malformed }
      return Entry(pcrs: Set(pcrs).sorted(), fingerprint: fingerprint, policy: policy, signature: signature)
    }
  }

  /// The file, with all that it had.
  func adding(_ entry: Entry) throws -> Data {
    var file = file
    try file.append(
      [
        "pcrs": .array(entry.pcrs.map(JSON.integer)), "pkfp": .string(entry.fingerprint.hex),
        "pol": .string(entry.policy.hex),
        "sig": .string(TextEncoding.base64.string(entry.signature)),
      ], toArray: Self.bank)
    return Data(file.text)
  }

  /// A signature of what the PCRs hold now. A file that cannot be read is an error only if no other has one.
  static func evidence(by signer: BootSigner, for label: String, in tpm: TPM) throws -> BootEvidence {
    let given = Environment.value(variable)?.split(separator: ":").map(String.init)
    let paths = try given ?? folders.map { "\($0)/tpm2-pcr-signature.json" }.filter(Files.exists)
    let files = paths.map { path in
      Result {
        try namingFaults(in: path.printable) {
          try Files.exists(path) ? Self(parsing: Files.readStored(path, limit: JSONObject.maximumLength)) : nil
        }
      }
    }
    let entries = files.compactMap { try? $0.get() }.flatMap(\.entries).filter { $0.fingerprint == signer.fingerprint }
    let present = try tpm.readPCRs(Set(entries.flatMap(\.pcrs)).sorted())
    var hasForgery = false
    for entry in entries {
      let values = try PCRValues(present.values.filter { entry.pcrs.contains($0.key) })
      guard try values.policyDigest() == entry.policy else { continue }
      if signer.key.isValid(signature: entry.signature, for: entry.policy, hash: .sha256) {
        return BootEvidence(values: values, signature: entry.signature)
      }
      hasForgery = true
    }
    let cause =
      if try files.allSatisfy({ try $0.get() == nil }) {
        "there is no file of signatures \(given == nil ? "where systemd keeps one" : "at \(variable)")"
      } else if entries.isEmpty {
        "nothing in \(paths.joined(separator: " or ").printable) is signed by its boot key"
      } else if hasForgery {
        "the signature for this boot is damaged or forged"
      } else {
        "its boot key has not signed the present value of \(present.indices.asPCRs)"
      }
    for file in files { _ = try file.get() }
    throw EnclaveError(
      .policyNotMet, "This boot is not signed for \(label): \(cause).", cause: .bootNotApproved,
      facts: EnclaveError.Facts(pcrs: present.indices),
      hint: "Boot a signed kernel, or get this one's signature and name its file in \(variable).")
  }
}

/// What takes a session through a boot authority's step.
struct BootEvidence {
  let values: PCRValues
  /// Empty for an approved boot.
  var signature: [UInt8] = []
}

extension [Int] {
  var asPCRs: String { (count == 1 ? "PCR " : "PCRs ") + map(String.init).joined(separator: ", ") }
}

extension EnclaveKey {
  /// Approves PCR values for the keys that have this one as their `BootAuthority`. Use it for nothing else: to a TPM,
  /// its signature of any 32 bytes is an approval. The keys that it was rotated from sign too, until they are retired.
  ///
  /// - Parameters:
  ///   - pcrs: The PCRs to sign as they are on this machine now.
  ///   - values: More PCRs, each with the 32 bytes that it will hold.
  ///   - earlier: A file of signatures to add to.
  ///   - context: Where the key's credentials come from.
  /// - Returns: JSON, in systemd's format.
  public func signBoot(
    pcrs: Set<Int> = [], values: [Int: Data] = [:], addingTo earlier: Data? = nil, context: AuthenticationContext? = nil
  )
    async throws -> Data
  {
    try await BlockingPool.run {
      try blocking.signBoot(pcrs: pcrs, values: values, addingTo: earlier, context: context)
    }
  }

  /// Nil for a key with no boot authority. Throws unless this boot will do.
  func bootEvidence(in tpm: TPM) throws -> BootEvidence? {
    switch (accessControl.rules.boot, file.guards.passcode) {
    case (.signed(let signer), _): return try BootSignatures.evidence(by: signer, for: label, in: tpm)
    case (.approved, let passcode?):
      if let approved = try ApprovedBoot(under: passcode, in: tpm) {
        do { return try approved.evidence() } catch let error as EnclaveError where usesEarlierPasscode {
          throw error.leading(hint: "Its passcode is not this home's. Approve the boot in the home that made it.")
        }
      }
      throw try passcode.isAlive(in: tpm) ? ApprovedBoot.none : passcodeIsGone
    default: return nil
    }
  }

  /// Throws unless its boot authority, if it has one, allows this boot. An imported key's PCRs may have changed already.
  package func checkBoot() throws {
    guard enclave.agent == nil, accessControl.boot != nil || (isImported && file.guards.pcrs != nil) else { return }
    try enclave.withTPM { tpm in
      if let changed = try file.guards.pcrs.flatMap(tpm.changedPCRs) { throw changed }
      _ = try bootEvidence(in: tpm)
    }
  }
}

extension EnclaveKey.Blocking {
  /// Approves PCR values, as JSON in systemd's format.
  public func signBoot(
    pcrs: Set<Int> = [], values: [Int: Data] = [:], addingTo earlier: Data? = nil, context: AuthenticationContext? = nil
  )
    throws -> Data
  {
    try signBoot(bootValues(pcrs: pcrs, values: values), addingTo: earlier, context: context)
  }

  package func bootValues(pcrs: Set<Int>, values: [Int: Data]) throws -> PCRValues {
    try PCRValues(reading: pcrs, expecting: values) { wanted in try key.enclave.withTPM { try $0.requirePCRs(wanted) } }
  }

  /// The earlier keys sign too, since a key that was bound to one of them follows no other.
  package func signBoot(_ state: PCRValues, addingTo earlier: Data?, context: AuthenticationContext?) throws -> Data {
    var file = try namingFaults(in: "the earlier signatures") {
      try BootSignatures(parsing: earlier ?? Data("{}".utf8))
    }
    return try AuthenticationContext.askingOnce(context) { context in
      let policy = try state.policyDigest()
      var encoded = Data()
      for key in key.generations {
        let signer = try BootSigner(.ecdsa(.p256, key.publicKey.point))
        let signature = try Array(key.blocking.signature(for: policy, context: context).derRepresentation)
        encoded = try file.adding(
          .init(pcrs: state.indices, fingerprint: signer.fingerprint, policy: policy, signature: signature))
        file = try BootSignatures(parsing: encoded)
      }
      return encoded
    }
  }
}

extension PCRValues {
  /// A boot as a caller describes it.
  init(reading pcrs: Set<Int>, expecting values: [Int: Data], read: (Set<Int>) throws -> PCRValues) throws {
    let all = pcrs.union(values.keys)
    guard !all.isEmpty, all.allSatisfy(Self.validIndices.contains), values.values.allSatisfy({ $0.count == 32 }) else {
      throw EnclaveError(.invalidArgument, "A boot is one or more of PCRs 0 to 23, and a PCR's value has 32 bytes.")
    }
    let unknown = pcrs.subtracting(values.keys)
    try self.init(
      values.mapValues(Array.init).merging(unknown.isEmpty ? [:] : read(unknown).values) { given, _ in given })
  }
}
