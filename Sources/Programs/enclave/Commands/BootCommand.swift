import EnclaveCoding
import EnclaveCommandLine
import EnclaveTPMStructures
import FoundationEssentials
import TPMEnclave

enum BootCommand {
  static let command: Command = Command(
    "boot", "Say which boots the keys with a boot authority work in.", subcommands: [approve, sign])

  private static let pcrs: Parameter = .flag(
    "--pcrs", value: "N[=HEX],...",
    "The PCRs: each as it is on this machine now, or with the SHA-256 value that it will have."
  ).required
  private static let earlier: Parameter = .flag(
    "--add-to", value: "FILE", "Keep the signatures that this file has.", completion: .file)

  private static let approve: Command = Command(
    "approve", "Approve one boot for the home's --boot-approved keys, and revoke the one before.",
    details:
      "It takes the passcode, and works after an update as well as before it. The first time, it takes any owner password.",
    parameters: [pcrs, .output, .force], rules: [.outputNeedsJSON],
    examples: [
      .init(
        "Approve the firmware and Secure Boot's state", "enclave boot approve --pcrs 0,7 --passcode-file passcode.txt")
    ],
    action: runApprove)

  private static let sign: Command = Command(
    "sign", "Sign PCR values for the keys that have this key as their --boot-key.",
    details: """
      It writes systemd's format, for /etc/systemd/tpm2-pcr-signature.json or ENCLAVE_BOOT_SIGNATURES. A signature cannot \
      be taken back. Use the key for nothing else: its signature of any 32 bytes is an approval. The keys that it was rotated from sign too.
      """,
    parameters: [.key.required, pcrs, earlier, .output, .force],
    examples: [.init("Sign this machine's boot", "enclave boot sign -k release --pcrs 0,7 -o signatures.json")],
    action: runSign)

  private static func runApprove(_ arguments: Arguments) throws {
    let (output, (pcrs, values)) = (try Output(arguments), try state(arguments))
    let approved = try arguments.enclave().blocking.approvedValues(
      pcrs: pcrs, values: values, context: arguments.context())
    arguments.warnOfWeakPCRs(approved)
    try output.finish(report: ["approved": .bool(true), "pcrs": .array(approved.indices.map(JSON.integer))])
  }

  private static func runSign(_ arguments: Arguments) throws {
    let (pcrs, values) = try state(arguments)
    let (known, output) = (try arguments[earlier].map { try Input($0).parse { $0 } }, try Output(arguments))
    let signer = try arguments.key(for: .sign).blocking
    let boot = try signer.bootValues(pcrs: pcrs, values: values)
    try output.finish(message: signer.signBoot(boot, addingTo: known, context: arguments.context()))
    arguments.warnOfWeakPCRs(boot)
  }

  private static func state(_ arguments: Arguments) throws -> (pcrs: Set<Int>, values: [Int: Data]) {
    let expected = "distinct numbers from 0 to 23, each alone or with = and 64 hex digits"
    let items = try arguments.value(of: pcrs, expected: expected) { text -> [(index: Int, value: Data?)]? in
      let items = text.items { word -> (index: Int, value: Data?)? in
        let (number, digits): (String, String?) = word.cut(at: "=").map { ($0, $1) } ?? (word, nil)
        let value = digits.flatMap([UInt8].init(hex:)).map { Data($0) }
        guard let index = Int(number), PCRValues.validIndices.contains(index), digits == nil || value?.count == 32
        else { return nil }
        return (index, value)
      }
      return items.flatMap { Set($0.map(\.index)).count == $0.count ? $0 : nil }
    }
    var values: [Int: Data] = [:]
    for (index, value) in items ?? [] { values[index] = value }
    return (Set((items ?? []).map(\.index)), values)
  }
}
