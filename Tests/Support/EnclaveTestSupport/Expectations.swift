import EnclaveCrypto
import Testing

/// Expects `body` to throw an error with this code, whose message or hint holds `words`.
package func expectError<Result>(
  _ code: EnclaveError.Code, _ words: String, sourceLocation: SourceLocation = #_sourceLocation,
  _ body: () throws -> Result
) {
  guard let error = #expect(throws: EnclaveError.self, sourceLocation: sourceLocation, performing: body) else { return }
  #expect(error.code == code, "\(error)", sourceLocation: sourceLocation)
  #expect(error.description.contains(words), "\(error)", sourceLocation: sourceLocation)
}

/// Expects `body` to throw an error with this code, for which a front end would word the hint of `cause`.
package func expectError<Result>(
  _ code: EnclaveError.Code, cause: EnclaveError.Cause, sourceLocation: SourceLocation = #_sourceLocation,
  _ body: () throws -> Result
) {
  guard let error = #expect(throws: EnclaveError.self, sourceLocation: sourceLocation, performing: body) else { return }
  #expect(error.code == code, "\(error)", sourceLocation: sourceLocation)
  #expect(error.consequence ?? error.cause == cause, "\(error)", sourceLocation: sourceLocation)
}
