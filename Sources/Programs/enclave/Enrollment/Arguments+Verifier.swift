import EnclaveCoding
import EnclaveCommandLine
import EnclaveSystem
import EnclaveVerifier

extension Parameter {
  static let registry: Parameter = .flag(
    "--db", value: "DB", "The registry, a SQLite file that only its owner may read.", completion: .file)

  static func account(_ help: String) -> Parameter { .flag("--account", value: "ACCOUNT", help) }
}

extension Arguments {
  /// A mistyped path must not pass for a registry that refuses everyone.
  func verifier(mayBeNew: Bool = false) throws -> Verifier {
    let path = try value(of: .registry)
    guard try mayBeNew || Files.exists(path) else {
      throw EnclaveError(
        .notFound, "There is no registry at \(path.printable).",
        hint: "Check --db. 'verifier add-token' and 'verifier challenge --account' make one.")
    }
    if let output = self[.output], Files.isSamePlace(output, path) {
      throw self.path.usageError("-o names the registry itself.")
    }
    return Verifier(storage: try SQLiteRegistry(path: path, timeout: duration(.timeout) ?? .seconds(30)))
  }
}
