import EnclaveKeychain
import Foundation
import TPMEnclave

// From Apple's dictionaries to the keychain's drafts, queries and changes.

extension ItemDraft {
  init(taking parameters: inout Parameters) throws {
    let (key, data) = (try parameters.take(kSecValueRef) { $0 as? SecKey }, try parameters.data(kSecValueData))
    guard let kind = try parameters.kind() ?? key.map({ _ in .key }), key == nil || kind == .key else {
      throw Failure.parameter("An item needs a kSecClass that fits its value.")
    }
    let hasOwnRules = [kSecAttrAccessible, kSecAttrAccessControl].contains { parameters.values[$0.plain] != nil }
    let (rules, group, label) = (
      try parameters.accessControl(), try parameters.text(kSecAttrAccessGroup), try parameters.text(kSecAttrLabel)
    )
    let attributes = try parameters.attributes(of: kind)
    try SecKey.refuseOtherAlgorithms(in: kind == .key ? attributes : [:])
    if let key {
      try self.init(key, attributes: attributes, rules: hasOwnRules ? rules : nil)
    } else {
      try self.init(.value(SecretBytes(data ?? Data())), kind, attributes: attributes, rules: rules)
    }
    self.group = group
    self.label = label ?? self.label
  }

  /// A key in the TPM keeps the rules that it was made with.
  init(_ key: SecKey, attributes: [String: AttributeValue], rules: AccessControl?) throws {
    let attributes = key.attributes.merging(attributes) { $1 }.merging(["perm": .integer(1)]) { $1 }
    switch key.material {
    case .enclave(let inTPM):
      guard (rules ?? key.rules) == key.rules else {
        throw Failure.parameter("A key in the TPM cannot get other rules.")
      }
      try self.init(.key(inTPM), .key, attributes: attributes, rules: key.rules)
    case .software, .publicHalf:
      try self.init(.value(key.externalRepresentation()), .key, attributes: attributes, rules: rules ?? key.rules)
    }
    label = key.label
  }

  init(_ content: Content, _ kind: ItemDetails.Kind, attributes: [String: AttributeValue], rules: AccessControl) throws
  {
    if case .value = content, kind == .key, attributes["tkid"] != nil {
      throw Failure.parameter("A key cannot be put into the TPM: it has to be made there.")
    }
    var details = ItemDetails(kind, attributes: attributes)
    details.deviceClass = rules.accessibility.availability
    self.init(content, details, accessControl: rules)
  }
}

extension ItemQuery {
  init(taking parameters: inout Parameters) throws {
    // An app that clears its keychain goes through every class.
    if [kSecClassCertificate.plain, kSecClassIdentity.plain].contains(
      parameters.values["class"].flatMap(Parameters.text))
    {
      throw Failure(errSecItemNotFound, "There are no certificates or identities, which are not supported here.")
    }
    let list = try parameters.take(kSecMatchItemList) { given -> [Any]? in
      (given as? [Any]).flatMap { $0.allSatisfy { $0 is SecKey || Parameters.data($0) != nil } ? $0 : nil }
    }
    let listed = list ?? []
    let keys =
      try [parameters.take(kSecValueRef) { $0 as? SecKey }].compactMap { $0 } + listed.compactMap { $0 as? SecKey }
    let references =
      try [parameters.data(kSecValuePersistentRef)].compactMap { $0 } + listed.compactMap(Parameters.data)
    guard keys.count <= 1 else { throw Failure.lacking("A list of more than one key") }
    if try parameters.flag(kSecMatchCaseInsensitive) == true { throw Failure.lacking("Matching in any letter case") }
    self.init(try parameters.kind() ?? keys.first.map { _ in .key })
    self.references = references.isEmpty && list?.isEmpty != true ? nil : references.map(Array.init)
    group = try parameters.text(kSecAttrAccessGroup)
    label = try parameters.text(kSecAttrLabel)
    accessibility = try parameters.take(kSecAttrAccessible, as: AccessControl.Accessibility.init(constant:))
    _ = (parameters.take(kSecAttrAccessControl), parameters.take(kSecValueData))
    let takesAny = parameters.values["sync"].flatMap(Parameters.text) == kSecAttrSynchronizableAny.plain
    if takesAny { _ = parameters.take(kSecAttrSynchronizable) }
    guard let kind else {
      guard self.references != nil else { throw Failure.parameter("A query needs a kSecClass.") }
      return
    }
    attributes = try parameters.attributes(of: kind).merging(keys.first?.identity ?? [:]) { given, _ in given }
    if !takesAny, references.isEmpty, attributes["sync"] == nil { attributes["sync"] = .integer(0) }
    sparesPlainItems = namesNoService && attributes["acct"] != nil
  }

  init(forWriting parameters: inout Parameters) throws {
    try self.init(taking: &parameters)
    sparesPlainItems = namesNoService
  }

  /// On a phone, such a query reaches only the app's own items. Here it spares at least those that the user stored.
  private var namesNoService: Bool { attributes["svce"] == nil && references == nil }
}

extension ItemChange {
  init(taking parameters: inout Parameters, of kind: ItemDetails.Kind) throws {
    self.init(value: try parameters.data(kSecValueData).map { SecretBytes($0) })
    guard try (parameters.kind() ?? kind) == kind else { throw Failure.parameter("An item cannot change its class.") }
    (flags, accessibility) = try parameters.rules()
    group = try parameters.text(kSecAttrAccessGroup)
    label = try parameters.text(kSecAttrLabel)
    attributes = try parameters.attributes(of: kind)
  }
}

extension Parameters {
  fileprivate mutating func kind() throws -> ItemDetails.Kind? {
    try text(kSecClass).map(ItemDetails.Kind.init(className:))
  }
}
