import EnclaveTesting
import Receipts
import Testing

// The trait gives each test a software TPM of its own.
@Suite(.softwareTPM) struct TillTests {
  @Test func aChangedReceiptIsRefused() async throws {
    let till = try await Till(enclave: SoftwareTPM.current.enclave)
    var receipt = try await till.issue("1 coffee, 3.20")
    #expect(receipt.wasIssued(by: till.publicKey))

    receipt.text = "1 coffee, 32.00"
    #expect(!receipt.wasIssued(by: till.publicKey))
  }

  @Test func theTillKeepsItsKeyAcrossAReboot() async throws {
    let tpm = try SoftwareTPM.current
    let registered = try await Till(enclave: tpm.enclave).publicKey
    try tpm.reboot()

    let receipt = try await Till(enclave: tpm.enclave).issue("1 tea, 2.80")
    #expect(receipt.wasIssued(by: registered))
  }
}
