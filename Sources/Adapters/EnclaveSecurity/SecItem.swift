// swift-format-ignore-file: AlwaysUseLowerCamelCase

import EnclaveKeychain
import Foundation
import TPMEnclave

/// Adds a password or a key. Another with the same primary key gives `errSecDuplicateItem`.
@discardableResult
public func SecItemAdd(_ attributes: CFDictionary, _ result: UnsafeMutablePointer<CFTypeRef?>?) -> OSStatus {
  result?.pointee = nil
  return Failure.status {
    var parameters = try Parameters(attributes)
    let (wanted, prompting) = (try ResultForm(taking: &parameters), try Prompting(taking: &parameters))
    let (draft, enclave) = (try ItemDraft(taking: &parameters), try Enclave.ambient)
    let item = try Keychain.Blocking(ofAppIn: enclave).add(draft, context: prompting.context(in: enclave))
    let value: SecretBytes? = if case .value(let value) = draft.content { value } else { nil }
    result?.pointee = try wanted.result(for: item, value: value, prompting)
  }
}

/// Finds items. With no match it gives `errSecItemNotFound`, which never stands for a fault.
@discardableResult
public func SecItemCopyMatching(_ query: CFDictionary, _ result: UnsafeMutablePointer<CFTypeRef?>?) -> OSStatus {
  result?.pointee = nil
  return Failure.status {
    var parameters = try Parameters(query)
    let (wanted, prompting) = (try ResultForm(taking: &parameters), try Prompting(taking: &parameters))
    let search = try Search(ItemQuery(taking: &parameters), wanted, prompting)
    let found = try search.results()
    guard let first = found.first else { throw Failure.noMatch }
    result?.pointee =
      wanted.limit == 1 || found.allSatisfy { $0 == nil } ? first : NSArray(array: found.compactMap { $0 })
  }
}

/// Changes every item that matches, or none of them.
@discardableResult
public func SecItemUpdate(_ query: CFDictionary, _ attributesToUpdate: CFDictionary) -> OSStatus {
  Failure.status {
    var (parameters, changes) = (try Parameters(query), try Parameters(attributesToUpdate))
    guard !changes.values.isEmpty else { throw Failure.parameter("There is nothing to update.") }
    _ = try (ResultForm(taking: &parameters), Prompting(taking: &changes))
    let prompting = try Prompting(taking: &parameters)
    let (query, enclave) = (try ItemQuery(forWriting: &parameters), try Enclave.ambient)
    let keychain = Keychain.Blocking(ofAppIn: enclave)
    guard let kind = try query.kind ?? keychain.entries(matching: query).first?.item.get().details.kind,
      try keychain.update(query, ItemChange(taking: &changes, of: kind), context: prompting.context(in: enclave)) > 0
    else { throw Failure.noMatch }
  }
}

/// Deletes every item that matches, or none of them.
@discardableResult
public func SecItemDelete(_ query: CFDictionary) -> OSStatus {
  Failure.status {
    var parameters = try Parameters(query)
    _ = try (ResultForm(taking: &parameters), Prompting(taking: &parameters))
    guard try Keychain.Blocking(ofAppIn: .ambient).delete(ItemQuery(forWriting: &parameters)) > 0 else {
      throw Failure.noMatch
    }
  }
}

extension Enclave {
  /// Apple's functions name none.
  package static var ambient: Enclave {
    get throws { try current ?? .open() }
  }
}

extension Keychain.Blocking {
  /// An app reads its items call by call, so it keeps their class keys as an agent does.
  init(ofAppIn enclave: Enclave) { self = Keychain(enclave: enclave).blocking.sharing(.resident) }
}

extension Failure {
  fileprivate static let noMatch: Failure = Failure(errSecItemNotFound, "No item matches the query.")
}

/// One call of `SecItemCopyMatching`.
private struct Search {
  private let query: ItemQuery
  private let wanted: ResultForm
  private let prompting: Prompting
  private let enclave: Enclave
  private let keychain: Keychain.Blocking

  init(_ query: ItemQuery, _ wanted: ResultForm, _ prompting: Prompting) throws {
    var query = query
    query.limit = prompting.skipsGuardedItems ? nil : wanted.limit
    self.query = query
    self.wanted = wanted
    self.prompting = prompting
    enclave = try .ambient
    keychain = Keychain.Blocking(ofAppIn: enclave)
  }

  /// One for each match, which is nil if nothing of it was asked for.
  func results() throws -> [CFTypeRef?] {
    let entries = try keychain.entries(matching: query)
    var items = entries.compactMap { try? $0.item.get() }
    // A damaged item may be one of those that are missing.
    if items.count < wanted.limit ?? .max { items = try entries.map { try $0.item.get() } }
    let reuse: Duration = items.count > 1 ? .seconds(10) : .zero
    return try AuthenticationContext.askingOnce(prompting.context(in: enclave), approvalReuse: reuse) { context in
      var results: [CFTypeRef?] = []
      for item in items where results.count < wanted.limit ?? .max {
        do {
          results.append(try wanted.result(for: item, value: value(of: item, context), prompting))
        } catch let error as EnclaveError where isPassedOver(item, error) {}
      }
      return results
    }
  }

  /// Where nobody may be asked, a guarded item is tried even if its value is not wanted. Programs test for one that way.
  private func value(of item: Keychain.Item, _ context: AuthenticationContext?) throws -> SecretBytes? {
    let isNeeded = wanted.needsValue(of: item) || (!prompting.mayPrompt && item.key.needsPerson)
    return isNeeded && !item.details.isTPMKey ? try keychain.value(of: item, context: context) : nil
  }

  /// An item may have been deleted since it was found. One that is only locked must not seem absent.
  private func isPassedOver(_ item: Keychain.Item, _ error: EnclaveError) -> Bool {
    let wouldAsk = item.key.needsPerson && error.code == .authenticationRequired
    return error.cause == .noSuchSecret
      || (prompting.skipsGuardedItems && wouldAsk && ![.locked, .needsFirstUnlock].contains(error.cause))
  }
}

/// What a call is to give back.
private struct ResultForm {
  /// Nil for all.
  let limit: Int?
  private let wantsData: Bool
  private let wantsAttributes: Bool
  private let wantsKey: Bool
  private let wantsReference: Bool

  init(taking parameters: inout Parameters) throws {
    wantsData = try parameters.flag(kSecReturnData) ?? false
    wantsAttributes = try parameters.flag(kSecReturnAttributes) ?? false
    wantsKey = try parameters.flag(kSecReturnRef) ?? false
    wantsReference = try parameters.flag(kSecReturnPersistentRef) ?? false
    let given = try parameters.take(kSecMatchLimit) { value -> Int? in
      switch Parameters.text(value) {
      case kSecMatchLimitOne.plain: 1
      case kSecMatchLimitAll.plain: .max
      default: Parameters.integer(value).flatMap { $0 > 0 ? Int(clamping: $0) : nil }
      }
    }
    limit = given == .max ? nil : given ?? 1
  }

  func needsValue(of item: Keychain.Item) -> Bool { wantsData || (wantsKey && item.details.kind == .key) }

  /// One thing comes bare. Several, or the attributes, come in a dictionary.
  func result(for item: Keychain.Item, value: SecretBytes?, _ prompting: Prompting) throws -> CFTypeRef? {
    var parts: [String: NSObject] = [:]
    if wantsData { parts[kSecValueData.plain] = value?.asData }
    if wantsKey, item.details.kind == .key {
      parts[kSecValueRef.plain] = try SecKey(item, value: value, prompting.forKey)
    }
    if wantsReference { parts[kSecValuePersistentRef.plain] = NSData(data: Data(item.details.reference)) }
    guard wantsAttributes || [wantsData, wantsKey, wantsReference].count(where: \.self) > 1 else {
      if wantsData, parts.isEmpty { throw Failure.cannotLeaveTPM }
      return parts.values.first
    }
    if wantsAttributes { parts.merge(try item.attributes()) { $1 } }
    return parts as NSDictionary
  }
}

extension Keychain.Item {
  fileprivate func attributes() throws -> [String: NSObject] {
    let own: [CFString: NSObject?] = [
      kSecClass: details.kind.className, kSecAttrAccessGroup: NSString(string: name.group),
      kSecAttrLabel: label.isEmpty ? nil : NSString(string: label), kSecAttrAccessible: accessibility.constant,
      kSecAttrAccessControl: SecAccessControl(try wantedRules),
      kSecAttrCreationDate: NSDate(timeIntervalSince1970: created.timeIntervalSince1970),
      kSecAttrModificationDate: NSDate(timeIntervalSince1970: modified.timeIntervalSince1970),
    ]
    return details.attributes.mapValues(\.object).merging(own.compactMapValues(\.self).map { ($0.plain, $1) }) { $1 }
  }

  var wantedRules: AccessControl {
    get throws { try AccessControl(accessControl.flags, accessibility: accessibility) }
  }
}
