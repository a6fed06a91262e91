import EnclaveTPMStructures

/// The plaintext of an export, and an account of every item that is not in it.
struct ExportDraft {
  /// An item of an export, with a digest in place of its value.
  struct Summary {
    let item: StoredItem
    let digest: SecretBytes

    init(_ exported: ExportedItem) throws {
      item = exported.item
      digest = try HashAlgorithm.sha256.hash(secret: exported.value)
    }
  }

  private(set) var pieces: [SecretBytes] = [SecretBytes(ExportFormat.heading(hasDetails: false))]
  private(set) var exported: [Keychain.Name: Summary] = [:]
  private(set) var deviceOnly: [Keychain.Name] = []
  private(set) var lost: [Keychain.Name] = []
  private(set) var unreadable: [Keychain.Fault] = []
  private var length: Int = ExportFormat.heading(hasDetails: false).count
  private let classKeys: ClassKeyCache = ClassKeyCache()
  private let lostPasscodes: LostPasscodes = LostPasscodes()

  init() {}

  /// A refused or missing credential ends it all, so that one wrong secret costs one try.
  mutating func gather(from store: ItemStore, context: AuthenticationContext?) throws {
    for record in try store.records() {
      do {
        _ = try record.key.get()
        try add(record.item.name, from: store, context: context)
      } catch let error as EnclaveError where error.concernsOneItem {
        unreadable.append(Keychain.Fault(name: record.item.name, error: error))
      }
      guard length <= ExportFormat.maximumLength else { throw ExportFormat.tooLarge }
    }
  }

  /// Throws if replacing `old` would lose anything but what was changed or deleted in this keychain, and returns
  /// what was deleted.
  /// `oldItems` is nil if it has another password or is damaged.
  func requireFit(toReplace old: OldBackup, holding oldItems: [Summary]?) throws -> [Keychain.Name] {
    guard let oldItems else {
      let isShorter = old.contentLength.map { length < $0 } ?? exported.isEmpty
      guard lost.isEmpty, unreadable.isEmpty, !isShorter else {
        throw old.refusal("has another password or is damaged, and may hold more than the new export")
      }
      return []
    }
    let changed = oldItems.filter { exported[$0.item.name]?.digest != $0.digest }.map(\.item.name)
    guard !changed.isEmpty else { return [] }
    let missing = changed.filter { exported[$0] == nil }
    let leftOut = Set(deviceOnly + lost + unreadable.map(\.name))
    let stranded = missing.filter(leftOut.contains)
    guard stranded.isEmpty else { throw old.refusal("holds \(Self.listed(stranded)), which cannot be exported now") }
    guard isLaterState(of: oldItems.map(\.item)) else {
      let held = missing.isEmpty ? "other values of \(Self.listed(changed))" : Self.listed(missing)
      throw old.refusal("holds \(held), and this keychain is empty, older or another one, or has no earlier item left")
    }
    return missing
  }

  private mutating func add(_ name: Keychain.Name, from store: ItemStore, context: AuthenticationContext?) throws {
    // It may have been deleted since the list was made.
    guard let stored = try store.sealedItem(name), case (let item, let key) = (stored.item, stored.key) else { return }
    if try lostPasscodes.includes(key) {
      lost.append(name)
    } else if item.isTPMKey || item.isThisDeviceOnly || key.accessControl.rules.availability == .whenPasscodeSet {
      // The column can only hold an item back: one that it lets through opens only if its sealed flag agrees.
      deviceOnly.append(name)
    } else {
      let value = try SealedValue.open(stored, using: classKeys, context: context)
      let opened = ExportedItem(item: item, accessControl: key.accessControl, value: value)
      let piece = try ExportFormat.encode(opened)
      length += piece.count
      pieces.append(piece)
      if item.details != nil || key.accessControl.boot != nil {
        pieces[0] = SecretBytes(ExportFormat.heading(hasDetails: true))
      }
      exported[name] = try Summary(opened)
    }
  }

  /// Whether this is the keychain that `oldItems` came from, as it was later. An item's time of creation, which an
  /// import keeps, tells it from a namesake in another home.
  private func isLaterState(of oldItems: [StoredItem]) -> Bool {
    let pairs = oldItems.compactMap { old in exported[old.name].map { (old: old, new: $0.item) } }
    return pairs.contains { $0.old.created == $0.new.created }
      && pairs.allSatisfy { $0.old.modified <= $0.new.modified }
  }

  private static func listed(_ names: [Keychain.Name]) -> String {
    let shown = names.prefix(10).map(\.description).joined(separator: ", ")
    return names.count > 10 ? "\(shown) and \(names.count - 10) more" : shown
  }
}
