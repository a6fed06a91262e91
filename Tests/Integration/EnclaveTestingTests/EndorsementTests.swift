import EnclaveSystem
import EnclaveTestSupport
import EnclaveTesting
import EnclaveThrowaway
import Foundation
import Testing

@Suite(.softwareTPM) struct EndorsementTests {
  @Test(.softwareTPM(endorsementCertificate: true))
  func certificatesLeadToTheRootAndHoldTheTPMsKeys() throws {
    let (tpm, scratch) = (try SoftwareTPM.current, try Scratch())
    let root = try scratch.write("root.pem", #require(tpm.endorsementRootCertificate))
    let issuer = try scratch.write("issuer.pem", #require(tpm.endorsementIssuerCertificate))
    let (certificate, key) = (scratch.file("ek.der"), scratch.file("ek.pem"))
    for (index, handle) in [("0x1c00002", "0x81010001"), ("0x1c00016", "0x81010016")] {
      try tpm.probe.tool("tpm2_nvread", index, "-o", certificate)
      try tpm.probe.tool("tpm2_readpublic", "-c", handle, "-f", "pem", "-o", key)
      try run(["openssl", "verify", "-CAfile", root, "-untrusted", issuer, certificate]).succeeded()
      #expect(try run(["openssl", "x509", "-in", certificate, "-noout", "-pubkey"]).text == scratch.text("ek.pem"))
    }
    // The authority is this TPM's own, and not the machine's.
    #expect(exists(tpm.simulator.directory + "/ca/signkey.pem"))
    for name in try Files.list(repositoryRoot + "/swtpm-config") {
      let source = try Files.read("\(repositoryRoot)/swtpm-config/\(name)", limit: 9999)
      #expect(try Files.read("\(tpm.simulator.directory)/\(name)", limit: 9999) == source)
    }
  }

  @Test func aPlainTPMHasNone() throws {
    let tpm = try SoftwareTPM.current
    #expect(tpm.endorsementRootCertificate == nil)
    #expect(try tpm.handles("nv-index") + tpm.handles("persistent") == [])
  }
}
