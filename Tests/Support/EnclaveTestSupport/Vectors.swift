import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import Testing

/// Published test vectors, read in place from the folder that ENCLAVE_VECTORS names.
package enum Vectors {
  private static let root: String? = Environment.value("ENCLAVE_VECTORS")

  package static var isAvailable: Bool { root != nil }

  package static func path(_ name: String) throws -> String {
    guard let root else { throw EnclaveError(.notFound, "ENCLAVE_VECTORS is not set.", hint: "Use .needsVectors.") }
    return "\(root)/\(name)"
  }

  package static func data(_ name: String) throws -> Data { try Files.read(path(name), limit: 1 << 30) }
}

extension Trait where Self == ConditionTrait {
  /// Skips a test, visibly, when there are no vectors.
  package static var needsVectors: ConditionTrait { .enabled(if: Vectors.isAvailable, "ENCLAVE_VECTORS is not set") }
}
