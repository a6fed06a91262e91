import EnclaveTesting
import Receipts
import TPMEnclave
import XCTest

final class TillXCTests: XCTestCase {
  func testAClearedTPMStopsTheTill() async throws {
    // The closure has a software TPM of its own.
    try await SoftwareTPM.run { tpm in
      let till = try await Till(enclave: tpm.enclave)
      try tpm.clear()
      do {
        _ = try await till.issue("1 coffee, 3.20")
        XCTFail("The till signed with a key that the TPM has lost.")
      } catch let error as EnclaveError {
        XCTAssertEqual(error.code, .wrongTPM)
      }
    }
  }
}
