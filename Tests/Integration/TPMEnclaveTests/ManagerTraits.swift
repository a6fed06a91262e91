import EnclaveTestSupport
import Testing

/// Whether with-abrmd-bus has put a resource manager in front of every TPM.
private let isBehindManager = ResourceManager.isRequested()

extension Trait where Self == ConditionTrait {
  static func needsBareTPM(_ reason: String) -> Self { .disabled(if: isBehindManager, "Behind tpm2-abrmd, \(reason).") }
}

/// Wraps a check on the exact commands that the TPM saw, so that the rest of its test can run behind a manager.
func onBareBus(sourceLocation: SourceLocation = #_sourceLocation, _ check: () -> Void) {
  withKnownIssue("tpm2-abrmd swaps contexts, which adds commands.", sourceLocation: sourceLocation, check) {
    isBehindManager
  }
}
