import EnclaveCoding
import EnclaveCommandLine
import EnclavePKI
import EnclaveSystem
import EnclaveVerifier
import FoundationEssentials
import TPMEnclave

enum AuthorityCommand {
  private static let name: Parameter = .flag("--name", value: "NAME", "Its common name. The default is the key's name.")

  static let command: Command = Command(
    "authority", "Make a key of this machine an authority for client certificates, and write its certificate.",
    details: """
      The certificate is self-signed, lasts ten years, and is stored beside the key for 'verifier accept --issue-with'. \
      Give it to the servers that are to trust those clients. If the key has certificates already, they are written instead.
      """,
    parameters: [.key.required, name, .output, .force],
    examples: [
      .init("Make an authority", "enclave verifier authority -k issuing --name 'Bank machines' -o machines.pem")
    ],
    action: run)

  private static func run(_ arguments: Arguments) throws {
    let (output, key, keyName) = (try Output(arguments), try arguments.key(for: .sign), try arguments.value(of: .key))
    var chain = try key.enclave.keys.certificates(of: key)
    let (signer, name) = (try arguments.signer(key), arguments[name] ?? keyName)
    if chain.isEmpty {
      let made = try waitFor {
        try await CertificateAuthority.selfSignedCertificate(for: key.publicKey, name: name, signer: signer)
      }
      chain = try key.enclave.keys.setCertificates(
        of: keyName, from: Data(made.utf8), describedAs: "the new certificate")
    } else if arguments.has(Self.name) {
      arguments.warn("The key has a certificate already, which keeps its name.", hint: nil)
    }
    let pem = chain.map(\.pem).joined()
    _ = try CertificateAuthority(certificates: Data(pem.utf8), signer: signer)
    try output.finish(report: ["certificate": .string(pem)], text: pem)
  }
}

/// The part of `verifier accept` that writes a client's certificate.
struct Issuing {
  private static let key: Parameter = .flag(
    "--issue-with", value: "KEY", "Sign a client certificate for the key, with this stored key.", completion: .keyNames)
  private static let file: Parameter = .flag(
    "--certificate-out", value: "FILE", "Write it here, with its issuers, for 'key certificate'.", completion: .file)
  private static let lifetime: Parameter = .flag(
    "--certificate-for", value: "TIME", "How long it lasts, up to 7d. The default is 24h.")

  static let parameters: [Parameter] = [key, file, lifetime]
  static let rules: [Rule] = [.needs(key, file), .needs(file, key), .needs(lifetime, key)]

  private let authority: CertificateAuthority
  private let output: Output

  /// Finds out all that it can before the challenge is used up.
  init?(_ arguments: Arguments) throws {
    guard let name = arguments[Self.key], let path = arguments[Self.file] else { return nil }
    for other in [Parameter.registry, .output] where arguments[other].map({ Files.isSamePlace($0, path) }) == true {
      throw arguments.path.usageError("\(Self.file.name) and \(other.name) name the same file.")
    }
    output = try Output(arguments, to: path)
    let key = try arguments.enclave().keys.load(name)
    try key.require(.sign)
    let chain = Data(try key.enclave.keys.certificates(of: key).map(\.pem).joined().utf8)
    guard !chain.isEmpty else {
      throw EnclaveError(
        .notFound, "The key \(name.printable) has no certificate to issue under.",
        hint:
          "Make one with `enclave verifier authority -k \(name.printable)`, or store one with `enclave key certificate`."
      )
    }
    let signer = try arguments.signer(key)
    // No certificate has this hash.
    if key.accessControl != .privateKeyUsage { _ = try waitFor { try await signer(Data(count: 31) + [1]) } }
    if let lifetime = try arguments.duration(Self.lifetime) {
      authority = try CertificateAuthority(certificates: chain, lifetime: lifetime, signer: signer)
    } else {
      authority = try CertificateAuthority(certificates: chain, signer: signer)
    }
  }

  func certify(_ enrollment: Enrollment, by verifier: Verifier) throws {
    do {
      try output.finish(
        text: waitFor { [authority] in try await verifier.certificate(for: enrollment.id, from: authority) })
    } catch let error as EnclaveError {
      throw error.leading(hint: "The key is enrolled, but has no certificate. Once that is put right, enrol it again.")
    }
  }
}

extension Arguments {
  fileprivate func signer(_ key: EnclaveKey) throws -> CertificateAuthority.Signer {
    let context = try context(reuseDuration: .seconds(60))
    return { try key.blocking.signature(forDigest: $0, context: context) }
  }
}
