import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum KeyRotationCommands {
  private static let thumbprint: Parameter = .flag(
    "--thumbprint", value: "THUMBPRINT", "Retire only this one, from 'key show'.")

  static let rotate: Command = Command(
    "rotate", "Replace a key with a new one that has the same rules, and keep the earlier ones.",
    details: """
      Up to 64 earlier keys go on serving 'decrypt' and 'verify', and 'key public --format jwks' lists them. PCRs are bound \
      to what they hold now. A key with a password keeps it, and is used once to prove it, so its PCRs must still hold. The new key has no certificate, \
      and is not enrolled.
      """,
    parameters: [KeyCommand.name, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Rotate a key", "enclave key rotate release")], action: runRotate)

  static let retire: Command = Command(
    "retire", "Delete a key's earlier keys for good.",
    details:
      "It asks on the terminal, unless given --yes. It needs no TPM. A copy of the key's file keeps those that it had.",
    parameters: [KeyCommand.name, thumbprint, .yes, .output, .force], rules: [.outputNeedsJSON],
    examples: [.init("Retire them all", "enclave key retire release --yes")], action: runRetire)

  private static func runRotate(_ arguments: Arguments) throws {
    let (output, store, name) = (
      try Output(arguments), try arguments.enclave().keys, try arguments.value(of: KeyCommand.name)
    )
    if arguments.has(.passwordFile) {
      try OfferedSecrets.password.requireUse(by: [store.load(name).accessControl], of: "the new key")
    }
    let key = try store.blocking.rotate(name, context: arguments.context())
    arguments.warnOfWeakRules(in: key)
    try output.finish(report: key.json(file: store.path(of: name)))
  }

  private static func runRetire(_ arguments: Arguments) throws {
    let (output, store, name) = (
      try Output(arguments), try arguments.enclave().keys, try arguments.value(of: KeyCommand.name)
    )
    let keys = try store.load(name).earlierPublicKeys(matching: arguments[thumbprint])
    let doomed = keys.map(\.thumbprint)
    if !doomed.isEmpty {
      try arguments.confirm(
        "Retire?",
        warning: "Retiring \(doomed.listed(joiner: "and")) cannot be undone: nothing encrypted to it can be decrypted.")
    }
    // Just these, since a rotation may have added a key that the user was not asked about.
    try store.retire(name) { _ in keys }
    try output.finish(report: ["name": .string(name), "retired": .array(doomed.map(JSON.string))])
  }
}
