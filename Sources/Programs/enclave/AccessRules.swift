import EnclaveCommandLine
import EnclaveTPMStructures
import TPMEnclave

/// The flags that say who may use something new.
struct AccessRules {
  /// What --require takes, here and at a verifier.
  static let ruleNames: [String] = [RuleName.none] + RuleName.allCases.map(\.rawValue)
  private static let classes: [AccessControl.Accessibility] = [
    .always, .afterFirstUnlock, .whenUnlocked, .whenPasscodeSet,
  ]
  private static let biometry: AccessControl.Flags = [.biometryAny, .biometryCurrentSet]

  private static let any: Parameter = .flag("--any", "With --require passcode,biometry, let either one be enough.")
  private static let pcrs: Parameter = .flag(
    "--pcrs", value: "N,...",
    "Bind to what these PCRs hold now, or to 'none'. An update of the firmware or boot loader may then end all use for good."
  )

  private static let bootKey: Parameter = .flag(
    "--boot-key", value: "FILE", "Bind to whatever PCR values this public key has signed, or to 'none'.",
    completion: .file)
  private static let bootApproved: Parameter = .flag(
    "--boot-approved", "Bind to what 'boot approve' last approved for the home.")

  /// Nil where the rules of what is being replaced are the defaults.
  private let defaults: AccessControl?
  private let require: Parameter
  private let accessible: Parameter

  /// `--require` and `--accessible` each replace their own part of `defaults`, and leave the other.
  init(defaults: AccessControl?) {
    self.defaults = defaults
    let unchanged = "what it was"
    require = .flag(
      "--require", value: "RULE,...",
      "What each use needs. The default is \(defaults?.requirement ?? unchanged).",
      completion: .choices(Self.ruleNames))
    accessible = .flag(
      "--accessible", value: "WHEN",
      "When it can be used. The default is \(defaults?.accessibility.description ?? unchanged).",
      completion: .choices(Self.classes.map(\.description)))
  }

  var parameters: [Parameter] { [require, Self.any, accessible, Self.pcrs, Self.bootKey, Self.bootApproved] }

  /// The rules for something new. `old` guards what is being replaced, and may have its own use for a secret.
  func accessControl(from arguments: Arguments, succeeding old: AccessControl? = nil) throws -> AccessControl {
    let accessControl = try parse(arguments, defaults: defaults ?? old ?? .privateKeyUsage)
    let subject = "the new key"
    var offered = offeredSecrets(in: arguments)
    // In a rekey the passcode's file opens the old key, and scripts pass it whatever the wallet.
    if old != nil { offered.remove(.passcode) }
    try offered.requireUse(by: [accessControl] + (old.map { [$0] } ?? []), of: subject)
    if arguments.has(.newPasscodeFile), !arguments.has(require) {
      try OfferedSecrets.passcode.requireUse(by: [accessControl], of: subject)
    }
    return accessControl
  }

  /// Nil if no flag about rules was given.
  func stated(in arguments: Arguments) throws -> AccessControl? {
    parameters.contains(where: arguments.has) ? try parse(arguments, defaults: defaults ?? .privateKeyUsage) : nil
  }

  /// The secrets whose files may stand for a forgotten rule. Beside --require, the passcode's cannot: it is the whole
  /// home's, and scripts pass it to every command.
  func offeredSecrets(in arguments: Arguments) -> OfferedSecrets {
    let offersPasscode = arguments.has(.passcodeFile) && !arguments.has(require)
    return [arguments.has(.passwordFile) ? .password : [], offersPasscode ? .passcode : []]
  }

  private func parse(_ arguments: Arguments, defaults: AccessControl) throws -> AccessControl {
    let accessibility = try arguments.choice(accessible) { name in Self.classes.first { $0.description == name } }
    return try AccessControl(
      flags(from: arguments) ?? defaults.flags, accessibility: accessibility ?? defaults.accessibility,
      pcrs: Self.pcrs(from: arguments) ?? defaults.pcrs, boot: Self.boot(from: arguments, otherwise: defaults.boot))
  }

  private static func boot(from arguments: Arguments, otherwise: BootAuthority?) throws -> BootAuthority? {
    guard let path = arguments[bootKey] else { return arguments.has(bootApproved) ? .approved : otherwise }
    guard !arguments.has(bootApproved) else {
      throw arguments.path.usageError("--boot-key and --boot-approved cannot be used together.")
    }
    return path == "none" ? nil : try Input(path).parse { try .signed(by: $0) }
  }

  private func flags(from arguments: Arguments) throws -> AccessControl.Flags? {
    let names = Self.ruleNames.listed(joiner: "or")
    let given = try arguments.value(of: require, expected: "\(names), or several with commas between") { text in
      text.lowercased().items { word in
        word == RuleName.none ? AccessControl.Flags() : RuleName(rawValue: word).map(AccessControl.Flags.init)
      }
    }
    let flags = AccessControl.Flags(given ?? [])
    let hasBiometry = !flags.isDisjoint(with: Self.biometry)
    let hasBothFactors = hasBiometry && flags.contains(.devicePasscode)
    // The library refuses most of these too, but in Apple's words and not in the ones that were typed.
    let conflicts = [
      (given?.contains([]) == true && !flags.isEmpty, "--require none goes with no other rule."),
      (flags.isSuperset(of: Self.biometry), "--require takes biometry or biometry-current-set, not both."),
      (
        flags.contains(.userPresence) && (hasBiometry || flags.contains(.devicePasscode)),
        "--require user-presence goes with no other rule but password: it takes the passcode or a fingerprint already."
      ),
      (arguments.has(Self.any) && !hasBothFactors, "--any needs --require with both passcode and a kind of biometry."),
    ]
    if let conflict = conflicts.first(where: \.0) { throw arguments.path.usageError(conflict.1) }
    guard given != nil else { return nil }
    return flags.union(.privateKeyUsage).union(hasBothFactors ? (arguments.has(Self.any) ? .or : .and) : [])
  }

  private static func pcrs(from arguments: Arguments) throws -> Set<Int>? {
    let valid = PCRValues.validIndices
    return try arguments.value(of: pcrs, expected: "numbers from 0 to \(valid.upperBound - 1), such as 0,7") { text in
      text.lowercased() == "none"
        ? [] : text.items { word in Int(word).flatMap { valid.contains($0) ? $0 : nil } }.map(Set.init)
    }
  }
}

extension String {
  /// The items of a list such as `0,7`, or `0+7` as systemd writes it. Nil unless `convert` takes every one.
  func items<Item>(_ convert: (String) -> Item?) -> [Item]? {
    let words = split(omittingEmptySubsequences: false) { $0 == "," || $0 == "+" }
    let items = words.compactMap { word in convert(word.split(separator: " ").joined(separator: " ")) }
    return items.count == words.count ? items : nil
  }
}

extension AccessControl {
  /// As --require takes it.
  fileprivate var requirement: String {
    rules.ruleNames.isEmpty ? RuleName.none : rules.ruleNames.map(\.rawValue).joined(separator: ",")
  }
}
