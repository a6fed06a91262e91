import EnclaveCoding
import FoundationEssentials

extension Verifier {
  private static let copyingPasses: Int = 3

  /// Copies this registry to an empty one, whole, with what was spent and revoked. Encrypted tokens stay encrypted.
  ///
  /// Stop the verifiers first, and never use both registries: each would accept what the other has spent. The new one
  /// refuses everything until the copy is complete, and copying again finishes one that was cut short.
  ///
  /// - Parameter destination: Where to. Throws `alreadyExists` if it holds anything.
  /// - Returns: The count of records.
  @discardableResult
  public func copy(to destination: any RegistryStorage) async throws -> Int {
    try await storage.requireWhole()
    let mark = try UnfinishedCopy().record(key: UnfinishedCopy.key)
    if try await destination.value(for: mark.key) == nil {
      guard try await destination.records(withPrefix: "", after: "", limit: 1).isEmpty,
        try await destination.commit([RegistryChange(key: mark.key, expected: nil, replacement: mark)])
      else {
        throw EnclaveError(
          .alreadyExists, "The registry to copy to is not empty, so nothing was copied.", hint: "Copy to a new one.")
      }
    }
    // Only a pass that finds nothing to do shows that the two were alike at one moment.
    for _ in 0..<Self.copyingPasses {
      let (count, wasAlike) = try await level(destination, marked: mark)
      guard wasAlike else { continue }
      guard try await destination.commit([RegistryChange(key: mark.key, expected: mark.value, replacement: nil)])
      else { break }
      return count
    }
    throw EnclaveError(
      .timedOut, "A registry kept changing during the copy, which is unfinished.",
      hint: "Stop the verifiers, and copy again.")
  }

  /// Makes the destination like the source, a page at a time.
  private func level(_ destination: any RegistryStorage, marked mark: RegistryRecord) async throws
    -> (count: Int, wasAlike: Bool)
  {
    var (cursor, count, wasAlike) = ("", 0, true)
    while true {
      var pages: [[RegistryRecord]] = []
      for side in [storage, destination] {
        pages.append(try await side.records(withPrefix: "", after: cursor, limit: RegistryRecord.pageSize))
      }
      let end = pages.filter { $0.count >= RegistryRecord.pageSize }.compactMap(\.last?.key).min()
      let sides = pages.map { page in
        let records = page.filter { $0.hasSoundKey && $0.key != mark.key && $0.key <= end ?? $0.key }
        return Dictionary(records.map { ($0.key, $0) }, uniquingKeysWith: { first, _ in first })
      }
      let (wanted, held) = (sides[0], sides[1])
      let changes = Set(wanted.keys).union(held.keys).map {
        RegistryChange(key: $0, expected: held[$0]?.value, replacement: wanted[$0])
      }.filter(\.isWrite)
      if !changes.isEmpty {
        wasAlike = false
        // With the mark, so that a second copier cannot write into a registry that has gone into use.
        _ = try await destination.commit(
          changes + [RegistryChange(key: mark.key, expected: mark.value, replacement: mark)])
      }
      count += wanted.count
      guard let end else { return (count, wasAlike) }
      cursor = end
    }
  }
}

/// The first record that a copy writes, and the last that it removes. A part of a registry would revive what was spent.
struct UnfinishedCopy: Stored {
  static let prefix: String = "copy"
  static let key: String = key("unfinished")
  static let error: EnclaveError = EnclaveError(
    .unavailable, "This registry is a copy that was not finished.", hint: "Copy to it again.")

  func fields() -> Fields { Fields() }
}

extension UnfinishedCopy {
  init(taking fields: inout Fields) { self.init() }
}

extension RegistryStorage {
  func requireWhole() async throws {
    guard try await value(for: UnfinishedCopy.key) == nil else { throw UnfinishedCopy.error }
  }
}
