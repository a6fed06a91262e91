import EnclaveCrypto
import EnclaveSystem
import Testing

/// age 1.3 or later: the one that Scripts/setup installed, or else the one on the PATH.
package enum ModernAge {
  private static let selection: String = "export PATH='\(repositoryRoot)/.build/age/bin':$PATH\n"

  // Some builds do not know their version. Post-quantum keys came in the same release as tagged recipients.
  static let isAvailable: Bool = (try? run(["sh", "-c", selection + "age-keygen -pq"]).status) == 0

  /// The script, with that age first on its PATH.
  package static func script(_ script: String) throws -> String {
    guard isAvailable else {
      throw EnclaveError(.notFound, "There is no age 1.3.", hint: "Run Scripts/setup --tests, with micromamba.")
    }
    return selection + script
  }
}

extension Trait where Self == ConditionTrait {
  /// Skips a test, visibly, when there is no age 1.3. In CI it runs anyway, and fails.
  package static var needsModernAge: ConditionTrait {
    .enabled(if: Environment.value("CI") == "true" || ModernAge.isAvailable, "age 1.3 is not installed")
  }
}
