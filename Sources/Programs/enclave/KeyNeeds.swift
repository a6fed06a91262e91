import EnclaveCoding
import EnclaveCommandLine
import EnclaveTPMStructures
import TPMEnclave

// A key's access control, in plain words for `key show` and in short for `key list`.
extension EnclaveKey {
  private var rules: KeyRules { accessControl.rules }

  private var hasPasscodeBranchAlone: Bool { rules.user == .presence && !hasPresenceBranch }

  private var requirementNames: [String] {
    (rules.user.ruleNames + (needsPassword ? [.password] : [])).map(\.rawValue)
  }

  private var takesAny: Bool { rules.user.takesEither && rules.user != .presence }

  private var pcrNames: [String] { rules.pcrs.sorted().map { String($0) } }

  /// With no space in it, so that it stays one column for a script.
  var needsInShort: String {
    let factors = requirementNames.filter { $0 != "password" }.joined(separator: takesAny ? "|" : ",")
    let parts = [
      factors, needsPassword ? "password" : "",
      rules.availability == .always ? "" : accessControl.accessibility.description,
      pcrNames.isEmpty ? "" : "pcrs:" + pcrNames.joined(separator: "+"),
      rules.boot.map { $0 == .approved ? "boot-approved" : "boot-key" } ?? "",
    ].filter { !$0.isEmpty }
    return parts.isEmpty ? "none" : parts.joined(separator: ",")
  }

  var notesOnNeeds: [String] {
    (hasPasscodeBranchAlone ? ["passcode only"] : []) + (usesEarlierPasscode ? ["earlier passcode"] : [])
  }

  var rulesAsMembers: [(name: String, value: JSON)] {
    [
      ("require", .array(requirementNames.map(JSON.string))), ("any", .bool(takesAny)),
      ("accessible", .string(accessControl.accessibility.description)),
      ("pcrs", .array(rules.pcrs.sorted().map(JSON.integer))), ("boot", JSON(rules.boot?.name)),
    ]
  }

  var needsAsMembers: [(name: String, value: JSON)] {
    rulesAsMembers + [
      ("presenceBranch", .bool(hasPresenceBranch)),
      ("earlierPasscode", .bool(usesEarlierPasscode)),
    ]
  }

  func needsAsRows(in enclave: Enclave) -> [[String]] {
    let needs = [userInWords, needsPassword ? "its password" : nil].compactMap { $0 }
    let rows: KeyValuePairs<String, String?> = [
      "Requires:": needs.isEmpty ? "nothing" : needs.joined(separator: ", and also ") + ", at every use",
      "": hasPasscodeBranchAlone
        ? "(user presence, but made with no presence service, so only the passcode will do)" : nil,
      "Accessible:": availabilityInWords,
      "Boot state:": pcrNames.isEmpty
        ? nil
        : "only while \(pcrNames.count == 1 ? "PCR" : "PCRs") \(pcrNames.listed(joiner: "and")) "
          + "\(pcrNames.count == 1 ? "is" : "are") as when the key was made",
      "Boots:": rules.boot.map {
        $0 == .approved ? "the one that was last approved" : "those that the boot key \($0.name) has signed"
      },
      "Passcode:": passcodeInWords(in: enclave),
    ]
    return rows.compactMap { label, text in text.map { [label, $0] } }
  }

  private var userInWords: String? {
    let print =
      "a fingerprint" + (rules.user.factor == .biometryCurrentSet ? " from the set enrolled when it was made" : "")
    switch rules.user {
    case .none: return nil
    case .passcode: return "the passcode"
    case .presence: return hasPresenceBranch ? "the passcode or the system's own authentication" : "the passcode"
    case .biometry, .currentSet: return print
    case .passcodeAndBiometry, .passcodeAndCurrentSet: return "the passcode and \(print)"
    case .passcodeOrBiometry, .passcodeOrCurrentSet: return "the passcode or \(print)"
    }
  }

  private var availabilityInWords: String {
    switch rules.availability {
    case .always: "always"
    case .afterFirstUnlock: "once the passcode has been given since the last reboot"
    case .whenUnlocked: "while the home is unlocked"
    case .whenPasscodeSet: "while the home has its passcode and is unlocked"
    }
  }

  private func passcodeInWords(in enclave: Enclave) -> String? {
    guard rules.dependsOnPasscode else { return nil }
    guard (try? enclave.hasPasscodeRecord) != false else {
      return "this home has none now; 'enclave doctor' says whether the TPM still has the key's"
    }
    return usesEarlierPasscode
      ? "an earlier passcode, not this home's; 'enclave doctor' says whether the TPM still has it"
      : "the key is lost for good once its passcode is removed"
  }
}

extension Arguments {
  /// Says where a new key protects less than its rules suggest.
  func warnOfWeakRules(in key: EnclaveKey) {
    if key.accessControl.rules.user == .presence, !key.hasPresenceBranch {
      let consequence = "so only the passcode will ever do as user presence here."
      if let status = try? key.enclave.presenceStatus(), status.isInstalled {
        warn(
          "The presence service cannot show the system's prompt, \(consequence)",
          hint: status.systemPromptProblem?.message)
      } else {
        advise("No presence service is installed, \(consequence)")
      }
    }
    if let values = key.pinnedPCRs { warnOfWeakPCRs(values) }
    do { try key.checkBoot() } catch { warn(EnclaveError(reporting: error).prefixed("It cannot be used yet.")) }
  }

  func warnOfWeakPCRs(_ values: PCRValues) {
    for (index, weakness) in values.weaknesses {
      let fault =
        switch weakness {
        case .resettable: "can be reset by any program, so binding to it protects little"
        case .unmeasured: "holds no measurement, so binding to it protects little"
        case .changesWithinBoot:
          "is extended by \(index == 11 ? "systemd" : "the kernel") while the machine runs, so the key may stop "
            + "working within this boot, and at any update"
        }
      warn("PCR \(index) \(fault).", hint: "PCR 7 measures Secure Boot's settings, and stays as it is.")
    }
  }
}
