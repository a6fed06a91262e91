import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import EnclaveTPMDriver

/// What `auto` came to in one home. It is recorded, since the other choice would show an empty store.
enum TPMChoice: String {
  case machine, simulator

  static let automatic: String = "auto"
  private static let heading: String = "enclave TPM choice, version "
  private static let version: UInt = 1

  /// Takes the machine's TPM, unless the kernel shows that there is none.
  static func make(in home: Home) throws -> TPMChoice {
    let choice: TPMChoice = try KernelTPM.isAbsent() ? .simulator : .machine
    if choice == .machine, let problem = try TPMAddress(TPMAddress.defaultDevice).endpointProblem() { throw problem }
    if try recorded(in: home) == nil {
      guard try choice == .machine || !home.hasStoreOfItsOwn() else { throw mismatch(.machine, in: home) }
      try choice.record(in: home)
    }
    if let recorded = try recorded(in: home), recorded != choice { throw mismatch(recorded, in: home) }
    return choice
  }

  /// For a TPM that was named, or is the default.
  static func requireNoFallBack(in home: Home) throws {
    guard (try? Files.exists(home.tpmChoice)) == true, try recorded(in: home) == .simulator else { return }
    throw mismatch(.simulator, in: home)
  }

  private static func recorded(in home: Home) throws -> TPMChoice? {
    guard try Files.exists(home.tpmChoice) else { return nil }
    let remedy = "Remove it. Then check that the keys are listed as before."
    return try RecordFormat.reading("The file \(home.tpmChoice.printable)", remedy: remedy) {
      let text = String(decoding: try Files.readStored(home.tpmChoice, limit: 4096), as: UTF8.self)
      let words = text.dropFirst(heading.count).split(whereSeparator: \.isWhitespace).map(String.init)
      guard text.hasPrefix(heading), let found = words.first.flatMap({ UInt($0) }) else { throw Fields.malformed }
      try requireKnown(version: found, upTo: version)
      guard words.count == 2, let choice = TPMChoice(rawValue: words[1]) else { throw Fields.malformed }
      return choice
    }
  }

  /// Of processes that race, the first is recorded.
  private func record(in home: Home) throws {
    let text = "\(Self.heading)\(Self.version)\n\(rawValue)\n"
    try Files.createDirectory(home.path)
    do {
      try Files.write(Array(text.utf8), to: home.tpmChoice, mode: 0o600, replacing: false)
    } catch let error as EnclaveError where error.code == .alreadyExists {}
  }

  private static func mismatch(_ used: TPMChoice, in home: Home) -> EnclaveError {
    guard used == .simulator else {
      return EnclaveError(
        .wrongTPM, "The home \(home.path.printable) is for this machine's TPM, and the kernel now shows none.",
        hint: "Turn the TPM on in the firmware's settings. For the simulator's own store, name `simulator` as the TPM.")
    }
    return EnclaveError(
      .wrongTPM, "The home \(home.path.printable) fell back to the simulator, so its keys and secrets are there.",
      hint:
        "Name `simulator` as the TPM to reach them. To start afresh in another TPM, remove \(home.tpmChoice.printable)."
    )
  }
}

extension Enclave {
  /// Refuses to put what cannot be made again into a simulator that nobody chose. `subject` is in mid-sentence.
  package func requireChosenTPM(for subject: String) throws {
    guard didFallBack else { return }
    throw EnclaveError(
      .unavailable, "This machine has no TPM, and the simulator would not protect \(subject).", cause: .fellBack,
      hint: "If that is what you want, name `simulator` as the TPM.")
  }
}
