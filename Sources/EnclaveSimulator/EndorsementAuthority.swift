import EnclaveCrypto
import EnclaveSystem

/// The certificate authority that stood in for a TPM's maker, as PEM.
package struct EndorsementAuthority: Sendable {
  package let rootCertificate: String
  /// Signed by the root, and the signer of the TPM's certificates.
  package let issuerCertificate: String

  /// The files of swtpm-config, which the build embeds.
  private static let configuration: [String: [UInt8]] = [
    "swtpm_setup.conf": PackageResources.swtpm_setup_conf,
    "swtpm-localca.conf": PackageResources.swtpm_localca_conf,
    "swtpm-localca.options": PackageResources.swtpm_localca_options,
  ]

  /// Makes a new authority, and in `folder` the state of a TPM whose endorsement keys it has certified.
  init(manufacturingTPMIn folder: TemporaryFolder, by deadline: Deadline) throws {
    let swtpm = Swtpm(directory: folder.path)
    let setup = try Swtpm.find("swtpm_setup", package: "swtpm-tools")
    for (name, content) in Self.configuration {
      try Files.write(content, to: swtpm.file(name), mode: 0o600, replacing: false)
    }
    let log = try swtpm.openLog(emptied: true)
    defer { log.close() }
    let process = try TetheredProcess(
      [setup, "--tpm2", "--tpmstate", ".", "--config", "swtpm_setup.conf", "--create-ek-cert", "--lock-nvram"],
      in: folder, log: log)
    defer { process.kill() }
    guard let status = try process.child.wait(until: deadline) else {
      throw EnclaveError(.timedOut, "The endorsement certificates were not made in time.", hint: "Try again.")
    }
    guard status == 0 else {
      throw swtpm.failure(of: "swtpm_setup", hint: "It needs swtpm_localca and GnuTLS's certtool on PATH.")
    }
    func certificate(_ name: String) throws -> String {
      String(decoding: try Files.readStored(swtpm.file("ca/\(name)"), limit: 1 << 20), as: UTF8.self)
    }
    rootCertificate = try certificate("swtpm-localca-rootca-cert.pem")
    issuerCertificate = try certificate("issuercert.pem")
  }
}
