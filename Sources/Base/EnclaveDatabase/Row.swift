import EnclaveCrypto

/// A value that is bound to a statement or read from a row. It is never part of the SQL's text.
package enum SQLValue: Equatable, Sendable {
  case null
  case integer(Int64)
  case text(String)
  case blob([UInt8])
}

/// One result. SQLite lets any column hold any type, so a value of the wrong one is damage.
package struct Row: Sendable {
  let values: [SQLValue]

  package func integer(_ column: Int) throws -> Int64 {
    guard case .integer(let value)? = values.dropFirst(column).first else { throw Self.wrongType }
    return value
  }

  package func text(_ column: Int) throws -> String {
    guard case .text(let value)? = values.dropFirst(column).first else { throw Self.wrongType }
    return value
  }

  package func blob(_ column: Int) throws -> [UInt8] {
    guard case .blob(let value)? = values.dropFirst(column).first else { throw Self.wrongType }
    return value
  }

  private static let wrongType: EnclaveError = EnclaveError(
    .malformedInput, "The database is damaged: a value has the wrong type.", hint: "Restore it from a backup.")
}
