import EnclaveCoding
import EnclaveSystem
import TPMEnclave

extension Keyring {
  /// A collection of another provider.
  package struct Foreign: Sendable {
    package let name: String
    package let label: String
    package let isDefault: Bool
    /// With their times of creation and change, in milliseconds since 1970.
    package var items: [(draft: Draft, created: Int64, modified: Int64)] = []

    package init(name: String, label: String, isDefault: Bool) {
      self.name = KeyringCollection.name(for: name)
      self.label = label
      self.isDefault = isDefault
    }
  }

  /// Adds every item under `rules`, or none, and then reads each back. Returns how many were not here already.
  ///
  /// One that is here with the same attributes and another value is an error, unless `replacing`.
  package func `import`(_ foreign: [Foreign], rules: AccessControl, replacing: Bool, context: AuthenticationContext?)
    throws -> Int
  {
    try AuthenticationContext.askingOnce(context, approvalReuse: .seconds(300)) { context in
      var (collections, incoming): ([KeyringCollection], [ExportedItem]) = ([], [])
      for source in foreign {
        let collection = try destination(of: source, rules: rules)
        collections.append(collection)
        incoming += try newItems(of: source, in: collection.name, rules: rules, context: context)
      }
      try keychain.import(incoming, creating: collections, replacing: replacing, context: context)
      for exported in incoming {
        guard let item = try item(exported.item.detailsInEffect.reference),
          try value(of: item, context: context) == exported.value
        else {
          throw EnclaveError(
            .verificationFailed, "The imported secret \(exported.item.name) does not read back as it was.")
        }
      }
      for (source, collection) in zip(foreign, collections) where source.isDefault {
        try setAlias(KeyringCollection.defaultAlias, to: collection)
      }
      return incoming.count
    }
  }

  /// One that is empty or needs nothing takes the label and the rules, so that what programs store next is no weaker.
  private func destination(of source: Foreign, rules: AccessControl) throws -> KeyringCollection {
    let kept = try collection(named: source.name) ?? KeyringCollection(name: source.name, label: source.label)
    var collection = kept
    collection.label = source.label
    (collection.rules, collection.waitsForPasscode) = (rules, false)
    try collection.validate()
    return try kept.rules == .privateKeyUsage || items(in: collection.name).isEmpty ? collection : kept
  }

  private func newItems(
    of source: Foreign, in collection: String, rules: AccessControl, context: AuthenticationContext?
  )
    throws -> [ExportedItem]
  {
    var claimed: Set<[UInt8]> = []
    func unclaimedTwins(of draft: Draft) throws -> [Keychain.Item] {
      try twins(of: draft, in: collection).filter { !claimed.contains($0.details.reference) }
    }
    let missing = try source.items.filter { draft, _, _ in
      let same = try unclaimedTwins(of: draft).first {
        try $0.accessControl == rules && value(of: $0, context: context) == draft.value
      }
      if let same { claimed.insert(same.details.reference) }
      return same == nil
    }
    return try missing.map { draft, created, modified in
      var details = draft.details(in: collection)
      // With a twin's reference, it is that twin's replacement.
      details.reference =
        try unclaimedTwins(of: draft).first?.details.reference ?? ItemDetails.newReference(created: created)
      claimed.insert(details.reference)
      let item = StoredItem(
        name: details.preferredName(group: "", label: draft.label), label: draft.label, created: created,
        modified: modified,
        isThisDeviceOnly: false, keyName: [], details: details)
      try namingFaults(in: "the secret \(item.name)") {
        try item.name.validate(label: item.label)
        try details.validate()
        try draft.value.requireFitForItem()
      }
      return ExportedItem(item: item, accessControl: rules, value: draft.value)
    }
  }
}
