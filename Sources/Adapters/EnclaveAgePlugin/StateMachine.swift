import TPMEnclave

/// What age can ask of a plugin, by the value of `--age-plugin`.
package enum StateMachine: String, CaseIterable {
  case identity = "identity-v1"
  case recipient = "recipient-v1"

  /// Holds one conversation on standard input and output. `describe` words each failure.
  package func run(mayPrompt: Bool, describe: @escaping @Sendable (EnclaveError) -> String) throws {
    let client = Client(describe: describe)
    do {
      switch self {
      case .identity: try Unwrapping(client: client, credentials: mayPrompt ? client.credentials : .none).run()
      case .recipient: try Wrapping(client: client).run()
      }
    } catch let error as EnclaveError {
      // age hides a plugin's standard error. If age is gone, the first failure is still the one to report.
      try? client.report(error, about: "internal")
      try? client.finish()
      throw error
    }
    try client.finish()
  }
}
