import EnclaveCommandLine
import EnclaveSystem
import TPMEnclave

// Parameters that several commands take. One that a single command takes is declared beside that command.
extension Parameter {
  static let tpm: Parameter = .flag(
    "--tpm", value: "SPEC",
    "A TCTI string, 'simulator' for a software TPM kept in the home, or 'auto' for that where there is no TPM. The default is device:/dev/tpmrm0.",
    completion: .lookup { _ in ["auto", "simulator", "device:/dev/tpmrm0"] }, variable: "ENCLAVE_TPM")
  static let home: Parameter = .flag(
    "--home", value: "DIR", "Where keys are stored. The default is $XDG_DATA_HOME/enclave or ~/.local/share/enclave.",
    completion: .directory, variable: "ENCLAVE_HOME")
  /// Only a command that takes this heeds the variable.
  static let agent: Parameter = .flag(
    "--agent", value: "PATH", "Go through the agent at this socket, with no TPM or home.", completion: .file,
    variable: "ENCLAVE_AGENT")
  static let timeout: Parameter = .flag(
    "--timeout", value: "TIME",
    """
    How long to wait for the TPM to come free and to answer, such as 500ms or 2m. The default is 30s. Time at a \
    prompt does not count, and deriving an RSA key gets four times as long.
    """)
  static let passcodeFile: Parameter = .secretFile("--passcode-file", "the passcode")
  static let newPasscodeFile: Parameter = .secretFile("--new-passcode-file", "the new passcode")
  static let lockoutPasswordFile: Parameter = .secretFile("--lockout-password-file", "the TPM's lockout password")
  static let passwordFile: Parameter = .secretFile("--password-file", "the key's password")
  static let ownerPasswordFile: Parameter = .secretFile("--owner-password-file", "the TPM's owner password")
  static let reason: Parameter = .flag("--reason", value: "TEXT", "Show this in a prompt, to say what it is for.")
  static let noPrompt: Parameter = .flag("--no-prompt", "Fail instead of asking.", variable: Environment.noPrompt)
  static let json: Parameter = .flag("--json", "Write reports and errors as JSON.")

  static let output: Parameter = .flag(
    "--output", short: "-o", value: "FILE", "Write here instead of to standard output: in full, or not at all.",
    completion: .file)
  static let force: Parameter = .flag("--force", "Let -o replace a file.")
  static let yes: Parameter = .flag("--yes", short: "-y", "Do not ask for confirmation.")

  static let input: Parameter = .operand(
    "FILE", "The input. The default, or '-', is standard input.", completion: .file)
  static let key: Parameter = .flag("--key", short: "-k", value: "NAME", "A stored key.", completion: .keyNames)
  static let publicKey: Parameter = .flag(
    "--public-key", value: "FILE", "A public key as PEM, DER, X9.63, JWK, an OpenSSH line or a certificate.",
    completion: .file)
  static let hash: Parameter = .flag(
    "--hash", value: "HASH", "The hash function. The default is sha256.",
    completion: .choices(HashAlgorithm.all.map { $0.description }))
  static let digest: Parameter = .flag("--digest", value: "HEX", "The message's digest, in place of the message.")

  static func encoding(_ defaults: String) -> Parameter {
    .flag(
      "--encoding", value: "ENCODING", "How to write the result. \(defaults)", completion: .cases(of: TextEncoding.self)
    )
  }

  static let encoding: Parameter = .encoding("The default is binary, or base64 on a terminal.")

  static func algorithm(_ defaults: String) -> Parameter {
    .flag(
      "--algorithm", value: "APPLE_NAME", "One of Apple's 18 ECIES names. \(defaults)",
      completion: .lookup { _ in ECIESAlgorithm.all.map(\.description) })
  }

  /// A secret is only ever named by the file that holds it. The parser relies on the name ending in `-file`.
  static func secretFile(_ name: String, _ secret: String) -> Parameter {
    .flag(name, value: "FILE", "Read \(secret) from this file, less one line end.", completion: .file)
  }
}

extension Parameter.Completion {
  static let keyNames: Self = .lookup { arguments in
    // The shell has not expanded the line yet.
    let home = arguments[.home].map { $0.hasPrefix("~/") ? (Environment.value("HOME") ?? "~") + $0.dropFirst() : $0 }
    return (try? arguments.enclave(home: home).keys.list().map(\.name)) ?? []
  }
}

extension Rule {
  /// For a command that succeeds in silence, and so has something for `-o` only under `--json`.
  static let outputNeedsJSON: Rule = .needs(.output, .json)
}
