import EnclaveCrypto
import Foundation
import Testing

struct ErrorTests {
  /// In the order of their numbers, which programs may have stored.
  static let codes: [EnclaveError.Code] = [
    .verificationFailed, .invalidArgument, .notFound, .alreadyExists, .conflict, .authenticationFailed,
    .authenticationRequired, .authenticationCancelled, .lockedOut, .unavailable, .timedOut, .wrongTPM, .malformedInput,
    .inputTooLarge, .newerFormat, .inputOutput, .policyNotMet, .internalError,
  ]

  @Test func aCodeCatchesOnlyItsOwnErrors() {
    func isCaught(_ error: any Error) -> Bool {
      do { throw error } catch EnclaveError.Code.notFound { return true } catch { return false }
    }
    #expect(Self.codes.filter { isCaught(EnclaveError($0, "It failed.")) } == [.notFound])
    #expect(!isCaught(CancellationError()))
  }

  @Test func eachCodeHasItsOwnNumberAsAnNSError() {
    let bridged = Self.codes.map { EnclaveError($0, "It failed.") as any Error as NSError }
    #expect(bridged.map(\.code) == Array(1...18))
    #expect(Set(bridged.map(\.domain)) == ["EnclaveCrypto.EnclaveError"])
  }

  @Test func rewordingKeepsTheCause() {
    let error = EnclaveError(.policyNotMet, "It moved.", cause: .pcrChanged, facts: .init(pcrs: [7]), tpmCode: 1)
    let reworded = error.prefixed("Cannot open it.").leading(hint: "Restore it.")
    #expect(reworded.description == "Cannot open it. It moved. Restore it.")
    #expect(reworded.cause == .pcrChanged && reworded.facts.pcrs == [7] && reworded.tpmCode == 1)
  }
}
