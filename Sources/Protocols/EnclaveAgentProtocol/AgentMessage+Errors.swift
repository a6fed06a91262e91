import EnclaveCoding
import EnclaveCrypto

extension AgentMessage {
  package mutating func put(_ error: EnclaveError) {
    put(.errorCode, text: error.code.description)
    put(.errorMessage, text: error.message)
    put(.errorHint, text: error.hint)
    put(.errorCause, text: error.cause?.description)
    put(.errorConsequence, text: error.consequence?.description)
    put(.tpmCode, number: error.tpmCode)
    put(.errorKeyName, text: error.facts.keyName)
    put(.triesLeft, number: error.facts.triesLeft.map { UInt32(clamping: $0) })
    put(.waitSeconds, number: error.facts.wait.map { UInt32(clamping: $0.components.seconds) })
    put(.pcrs, error.facts.pcrs.isEmpty ? nil : error.facts.pcrs.map { UInt8(clamping: $0) })
  }

  /// Nil if the message carries none.
  package mutating func error() throws -> EnclaveError? {
    guard let code = try text(.errorCode) else { return nil }
    let facts = try EnclaveError.Facts(
      keyName: text(.errorKeyName), triesLeft: number(.triesLeft, as: UInt32.self).map { Int($0) },
      wait: number(.waitSeconds, as: UInt32.self).map { .seconds($0) }, pcrs: (bytes(.pcrs) ?? []).map { Int($0) })
    let error = try EnclaveError(
      EnclaveError.Code(named: code) ?? .internalError, text(.errorMessage).required().printable,
      cause: text(.errorCause).map(EnclaveError.Cause.init), facts: facts, hint: text(.errorHint)?.printable,
      tpmCode: number(.tpmCode, as: UInt32.self))
    guard let consequence = try text(.errorConsequence), let hint = error.hint else { return error }
    return error.leading(to: EnclaveError.Cause(consequence), hint: hint)
  }
}
