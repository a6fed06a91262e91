import EnclaveCoding
import EnclaveDatabase
import TPMEnclave

/// An entry of the index over items' details. Two may collide, so whatever it leads to is checked.
struct Term {
  let value: SQLValue

  private init(_ bytes: [UInt8]) throws {
    value = .integer(Fields.signed(try HashAlgorithm.sha256.hash(bytes).prefix(8)))
  }

  /// Of each item that waits for a passcode to be set.
  static var awaitsPasscode: Term {
    get throws { try Term([0]) }
  }

  static func all(of item: StoredItem, under key: EnclaveKey) throws -> [Term] {
    let details = item.detailsInEffect
    let waits = item.isUnguarded(under: key) && item.isMovable(under: key)
    return try all(details.kind, details.attributes) + (waits ? [awaitsPasscode] : [])
  }

  /// The kind's own comes last.
  static func all(_ kind: ItemDetails.Kind, _ attributes: [String: AttributeValue]) throws -> [Term] {
    try attributes.map { try Term([kind.rawValue] + SSHWire.string($0.key.utf8) + $0.value.comparable) }
      + [Term([kind.rawValue])]
  }
}

extension ItemStore {
  /// How far it counts a term's items, to find the rarest of a query's.
  private static let longestCount: Int64 = 64

  /// Those with details come first, oldest first. A damaged one does not count towards the limit.
  func records(matching query: ItemQuery) throws -> [ItemRecord] {
    try database.snapshot {
      var (found, soundCount): ([ItemRecord], Int) = ([], 0)
      for (sql, values) in try statements(for: query) where soundCount < query.limit ?? .max {
        try database.scan(sql, values) { row in
          let record = try record(row)
          let key = try? record.key.get()
          guard query.matches(record.item, under: key) else { return true }
          found.append(record)
          if key != nil { soundCount += 1 }
          return soundCount < query.limit ?? .max
        }
      }
      return found
    }
  }

  func hasRecord(with term: Term) throws -> Bool {
    try database.snapshot {
      try isSecondFormat() && !database.run("SELECT 1 FROM terms WHERE term = ? LIMIT 1", [term.value]).isEmpty
    }
  }

  func records(with term: Term) throws -> [ItemRecord] {
    try database.snapshot { try isSecondFormat() ? database.run(Self.byTerm, [term.value]).map(record) : [] }
  }

  /// Inside a transaction: `preferred`, or where another item has that, the same with a number.
  func freeName(like preferred: Keychain.Name) throws -> Keychain.Name {
    var name = preferred
    while try item(name) != nil {
      let account =
        "\(preferred.account.cut(toBytes: Keychain.Name.maximumLength - 9))#\(try randomBytes(count: 4).hex)"
      name = Keychain.Name(service: preferred.service, account: account, group: preferred.group)
    }
    return name
  }

  // CROSS JOIN fixes the order in which SQLite reads the tables.
  private static let detailed: String = "details CROSS JOIN items USING (service, account, item_group)"
  private static let byTerm: String = """
    SELECT \(columns) FROM terms CROSS JOIN details USING (reference)
    CROSS JOIN items USING (service, account, item_group) WHERE term = ? ORDER BY terms.reference
    """

  /// Statements that together give each item that may match, once.
  private func statements(for query: ItemQuery) throws -> [(String, [SQLValue])] {
    let hasDetails = try isSecondFormat()
    func plain(service: String?, account: String?, group: String?) throws -> (String, [SQLValue]) {
      let filter = Filter(service: service, account: account, group: group)
      return ("\(try selectItems()) WHERE \(filter.sql) AND fields IS NULL", filter.values)
    }
    if let references = query.references {
      return try Set(references).sorted { $0.lexicographicallyPrecedes($1) }.flatMap { reference in
        let stored = ("SELECT \(Self.columns) FROM \(Self.detailed) WHERE reference = ?", [SQLValue.blob(reference)])
        let implied = try ItemDetails.name(in: reference).map {
          try plain(service: $0.service, account: $0.account, group: $0.group)
        }
        return [hasDetails ? stored : nil, implied].compactMap { $0 }
      }
    }
    guard let kind = query.kind else { return [(try selectItems(), [])] }
    var statements = hasDetails ? [(Self.byTerm, [try rarest(of: Term.all(kind, query.attributes)).value])] : []
    if kind == .genericPassword, !query.sparesPlainItems {
      let (service, account) = (query.attributes["svce"]?.exactText, query.attributes["acct"]?.exactText)
      statements.append(try plain(service: service, account: account, group: query.group))
    }
    return statements
  }

  private func rarest(of terms: [Term]) throws -> Term {
    let sql = "SELECT count(*) FROM (SELECT 1 FROM terms WHERE term = ? LIMIT \(Self.longestCount))"
    let counted = try terms.map { (term: $0, count: try database.run(sql, [$0.value]).first?.integer(0) ?? 0) }
    return try counted.min { $0.count < $1.count }?.term ?? Term.awaitsPasscode
  }
}
