import EnclaveCrypto
import EnclaveSimulator
import EnclaveSystem
import EnclaveTPMDriver
import EnclaveTPMStructures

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
    for (name, content) in Self.configuration {
      try Files.write(content, to: swtpm.file(name), mode: 0o600, replacing: false)
    }
    try Self.run(
      "swtpm_setup", ["--tpm2", "--tpmstate", ".", "--config", "swtpm_setup.conf", "--create-ek-cert", "--lock-nvram"],
      in: folder, by: deadline)
    func certificate(_ name: String) throws -> String {
      String(decoding: try Files.readStored(swtpm.file("ca/\(name)"), limit: 1 << 20), as: UTF8.self)
    }
    rootCertificate = try certificate("swtpm-localca-rootca-cert.pem")
    issuerCertificate = try certificate("issuercert.pem")
  }

  /// Adds the certificate that most chips have and swtpm_setup cannot make, to a TPM that is running in `folder`.
  func certifyP256Key(of tpm: TPM, in folder: TemporaryFolder, by deadline: Deadline) throws {
    let key = try tpm.createEndorsementKey(EndorsementProfile.p256.template(), .empty).1.p256PublicKey()
    try Self.run(
      "swtpm_localca",
      [
        "--tpm2", "--type", "ek", "--ek", "x=\(key.x.hex),y=\(key.y.hex),id=secp256r1", "--dir", ".", "--vmid", "p256",
        "--configfile", "swtpm-localca.conf", "--optsfile", "swtpm-localca.options", "--tpm-spec-family", "2.0",
        "--tpm-spec-level", "0", "--tpm-spec-revision", "164", "--tpm-manufacturer", "id:00001014", "--tpm-model",
        "swtpm", "--tpm-version", "id:20191023",
      ], in: folder, by: deadline)
    let certificate = try Files.readStored(folder.path + "/ek.cert", limit: 1 << 20)
    try tpm.provision(certificate: Array(certificate), at: EndorsementProfile.p256.certificateIndex)
  }

  private static func run(_ program: String, _ arguments: [String], in folder: TemporaryFolder, by deadline: Deadline)
    throws
  {
    let swtpm = Swtpm(directory: folder.path)
    let path = try Swtpm.find(program, package: "swtpm-tools")
    let log = try swtpm.openLog(emptied: false)
    defer { log.close() }
    let process = try TetheredProcess([path] + arguments, in: folder, log: log)
    defer { process.kill() }
    guard let status = try process.child.wait(until: deadline) else {
      throw EnclaveError(.timedOut, "The endorsement certificates were not made in time.", hint: "Try again.")
    }
    guard status == 0 else {
      throw swtpm.failure(of: program, hint: "It needs swtpm_localca and GnuTLS's certtool on PATH.")
    }
  }
}
