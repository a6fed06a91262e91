import EnclaveCrypto

/// What a key demands, apart from the particular indices, service and PCR values that it pins.
package struct KeyRules: Hashable, Sendable {
  /// What the user must give at each use. The raw values are stored.
  package enum User: UInt8, CaseIterable, Sendable {
    case none, passcode, presence, biometry, currentSet
    case passcodeAndBiometry, passcodeAndCurrentSet, passcodeOrBiometry, passcodeOrCurrentSet

    package var factor: PresenceFactor? {
      switch self {
      case .none, .passcode: nil
      case .presence: .presence
      case .biometry, .passcodeAndBiometry, .passcodeOrBiometry: .biometry
      case .currentSet, .passcodeAndCurrentSet, .passcodeOrCurrentSet: .biometryCurrentSet
      }
    }

    package var demandsPasscode: Bool { [.passcode, .passcodeAndBiometry, .passcodeAndCurrentSet].contains(self) }

    /// Whether the passcode can stand in for the factor.
    package var takesEither: Bool { [.presence, .passcodeOrBiometry, .passcodeOrCurrentSet].contains(self) }
  }

  /// The state that the home must be in. The raw values are stored.
  package enum Availability: UInt8, CaseIterable, Sendable {
    case always, afterFirstUnlock, whenUnlocked, whenPasscodeSet

    /// Enrollments store it.
    package var name: String {
      switch self {
      case .always: "always"
      case .afterFirstUnlock: "after-first-unlock"
      case .whenUnlocked: "when-unlocked"
      case .whenPasscodeSet: "when-passcode-set"
      }
    }

    package var token: PasscodeIndices.Token? {
      self == .always ? nil : self == .afterFirstUnlock ? .firstUnlock : .unlocked
    }
  }

  package let user: User
  package let availability: Availability
  package let pcrs: Set<Int>
  package let boot: BootRule?
  package let hasPassword: Bool

  package init(
    user: User = .none, availability: Availability = .always, pcrs: Set<Int> = [], boot: BootRule? = nil,
    hasPassword: Bool = false
  ) {
    self.user = user
    self.availability = availability
    self.pcrs = pcrs
    self.boot = boot
    self.hasPassword = hasPassword
  }

  package var ruleNames: [RuleName] { user.ruleNames + (hasPassword ? [.password] : []) }

  /// Whether the key names a passcode's indices, and so dies when they are removed.
  package var dependsOnPasscode: Bool { user != .none || availability != .always || boot == .approved }

  /// The key's attributes, apart from `sign` and `decrypt`.
  package var attributes: ObjectAttributes {
    // Without `adminWithPolicy`, the password's holder could make a copy of the key that has none.
    if hasPassword { return [.confined, .adminWithPolicy] }
    // With nothing to guess, `noDA` keeps power cuts and other keys' typos from locking the key out.
    return self == KeyRules() ? [.confined, .noDA, .userWithAuth] : [.confined, .noDA]
  }

  /// The same for a key that is made elsewhere. Only its policy keeps that one from leaving the TPM.
  package var importedAttributes: ObjectAttributes { hasPassword ? .adminWithPolicy : [.adminWithPolicy, .noDA] }

  /// The key's policy, or nil if it has none. Throws unless exactly what the rules need is pinned.
  package func policy(
    indices: PasscodeIndices?, presence: PresenceBinding?, pcrs values: PCRValues?, isImported: Bool = false
  ) throws -> Policy? {
    let enrolledSetLength = user.factor == .biometryCurrentSet ? 32 : 0
    // A `presence` key made where there is no service has its passcode branch alone.
    guard (indices != nil) == dependsOnPasscode, Set(values?.indices ?? []) == pcrs, values?.values.isEmpty != true,
      user == .presence || (presence != nil) == (user.factor != nil),
      presence.map({ $0.enrolledSet.count == enrolledSetLength }) ?? true
    else { throw EnclaveError(.malformedInput, "Its access control does not fit what it pins.") }
    guard self != KeyRules() || isImported else { return nil }

    let start = try bootPolicy(indices)
    var policy = try indices.map { try userPolicy($0, presence, after: start) } ?? start
    if let indices, let token = availability.token { policy = try policy.then([.prove(indices[token])]) }
    if let values { policy = try policy.then([.pcrs(values)]) }
    // Every branch proves the password, or a session could be used to guess it offline.
    if hasPassword { policy = try policy.then([.authValue]) }
    // A session keeps the command that a boot authority approved. That could be ObjectChangeAuth, which strips a
    // password, or Duplicate, which takes an imported key away.
    let namesCommands = isImported || (hasPassword && boot != nil)
    let uses = namesCommands ? try [CommandCode.sign, .ecdhZGen].map { try policy.then([.command($0)]) } : [policy]
    return try .any(uses + (hasPassword && !isImported ? [.all(.authValue, .command(.certify))] : []))
  }

  private func bootPolicy(_ indices: PasscodeIndices?) throws -> Policy {
    switch (boot, indices) {
    case (.signed(let signer), _): try .all(.authorize(key: signer.area))
    case (.approved, let indices?): try .all(.authorizeNV(indices.bootIndex()))
    default: .empty
    }
  }

  /// PolicyOR discards the digest too, so each branch has to begin with `start`.
  private func userPolicy(_ indices: PasscodeIndices, _ presence: PresenceBinding?, after start: Policy) throws
    -> Policy
  {
    let passcode = try start.then([.prove(indices.passcode)])
    guard let factor = user.factor, let presence else { return user == .none ? start : passcode }
    // A thief who boots another system can read the service's key, and so must still guess the passcode once.
    let approval: [PolicyStep] = [
      .prove(indices[.firstUnlock]),
      .signed(key: try .policySigner(presence.serviceKey), reference: try presence.reference(for: factor)),
    ]
    if user.takesEither { return try .any([passcode, start.then(approval)]) }
    return try (user.demandsPasscode ? passcode : start).then(approval)
  }
}

/// One thing that a key can demand at each use, by the name that people and stored messages know it by.
package enum RuleName: String, CaseIterable, Sendable {
  case passcode
  case userPresence = "user-presence"
  case biometry
  case biometryCurrentSet = "biometry-current-set"
  case password

  /// What stands for no rule at all.
  package static let none: String = "none"
}

extension KeyRules.User {
  package var ruleNames: [RuleName] {
    switch factor {
    case nil: self == .passcode ? [.passcode] : []
    case .presence: [.userPresence]
    case .biometry: demandsPasscode || takesEither ? [.passcode, .biometry] : [.biometry]
    case .biometryCurrentSet: demandsPasscode || takesEither ? [.passcode, .biometryCurrentSet] : [.biometryCurrentSet]
    }
  }

  /// Such as `passcode-or-biometry`. Enrollments store it.
  package var name: String {
    self == .none ? RuleName.none : ruleNames.map(\.rawValue).joined(separator: takesEither ? "-or-" : "-and-")
  }
}
