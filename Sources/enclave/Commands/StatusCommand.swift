import EnclaveCommandLine
import TPMEnclave

enum StatusCommand {
  static let command: Command = Command(
    "status", "Show which TPM and store are in use.",
    details: "It asks the TPM and changes nothing in it. If the TPM cannot be reached, it says why and exits 8.",
    parameters: [.output, .force],
    examples: [.init("See whether this machine's TPM can be used", "enclave status")],
    action: run)

  private static func run(_ arguments: Arguments) throws {
    let output = try Output(arguments)
    let enclave = try arguments.enclave()
    let status = try enclave.blocking.status()
    let parent = status.storageParent?.handleText
    let rows = [
      ["TPM:", enclave.tpm.printable],
      ["Kind:", status.isSoftware ? "software, which gives keys no hardware protection" : "hardware"],
      ["Manufacturer:", status.manufacturer.printable], ["Firmware:", status.firmwareVersion],
      ["Owner password:", status.hasOwnerPassword ? "set" : "not set"],
      ["Storage parent:", parent ?? "none yet; the first 'enclave key create' makes one"],
      ["Home:", enclave.home.printable],
    ]
    try output.finish(
      report: [
        "tpm": .string(enclave.tpm), "software": .bool(status.isSoftware),
        "manufacturer": .string(status.manufacturer), "firmware": .string(status.firmwareVersion),
        "ownerPassword": .bool(status.hasOwnerPassword), "storageParent": JSON(parent), "home": .string(enclave.home),
      ], text: Layout.table(rows))
  }
}
