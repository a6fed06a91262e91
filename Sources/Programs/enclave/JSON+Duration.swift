import EnclaveCommandLine

extension JSON {
  /// Whole seconds, rounded up so that time which is left never reads as none.
  init(seconds duration: Duration?) {
    self =
      duration.map { .integer(Int(clamping: $0.components.seconds) + ($0.components.attoseconds > 0 ? 1 : 0)) } ?? .null
  }
}
