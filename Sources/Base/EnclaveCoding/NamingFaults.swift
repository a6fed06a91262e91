import EnclaveCrypto

/// Says which file is at fault in errors about a file's content.
package func namingFaults<Value>(in subject: String, _ body: () throws -> Value) throws -> Value {
  let faults: [EnclaveError.Code] = [.verificationFailed, .malformedInput, .inputTooLarge, .newerFormat]
  do { return try body() } catch let error as EnclaveError where faults.contains(error.code) {
    throw error.prefixed("Cannot read \(subject).")
  }
}
