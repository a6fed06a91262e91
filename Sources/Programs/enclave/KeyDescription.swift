import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

// How a key is shown. Every form carries `caveats`, so that a weaker key never passes for a hardware one.
extension EnclaveKey {
  /// Each way in which the key falls short of one that was made in a hardware TPM and cannot leave it.
  var caveats: [String] {
    [
      isSoftware ? "software" : nil, wasGeneratedInTPM ? nil : "not generated in the TPM",
      isNonExportable ? nil : "exportable",
    ].compactMap { $0 }
  }

  var nameWithCaveats: String { (name ?? "") + (caveats.isEmpty ? "" : " (\(caveats.joined(separator: ", ")))") }

  var holderInWords: String { isSoftware ? "a software TPM, which gives no hardware protection" : "a hardware TPM" }

  var usageNames: [String] { KeyUsage.names.filter { usage.contains($0.value) }.map(\.key) }

  /// Nil through an agent.
  func path() throws -> String? { enclave.agent == nil ? try name.map(enclave.keys.path) : nil }

  func json(file: String?, adding more: [(name: String, value: JSON)] = []) -> JSON {
    let identity: [(name: String, value: JSON)] = [
      ("name", JSON(name)), ("thumbprint", .string(publicKey.thumbprint)),
      ("publicKey", .string(publicKey.pemRepresentation)), ("usage", .array(usageNames.map(JSON.string))),
    ]
    let origin: [(name: String, value: JSON)] = [
      ("software", .bool(isSoftware)), ("generatedInTPM", .bool(wasGeneratedInTPM)),
      ("nonExportable", .bool(isNonExportable)), ("adopted", .bool(isAdopted)), ("imported", .bool(isImported)),
      ("earlier", .array(earlierPublicKeys.map { .string($0.thumbprint) })),
      ("parent", .string(parentHandle.handleText)), ("file", JSON(file)),
    ]
    return .object(identity + needsAsMembers + origin + more)
  }

  func rows(file: String?, in enclave: Enclave) -> [[String]] {
    let origin = wasGeneratedInTPM ? "generated in the TPM" : "not generated in the TPM, so copies may exist"
    let identity = [
      ["Name:", name ?? ""], ["Type:", "P-256"], ["Thumbprint:", publicKey.thumbprint],
      ["Usage:", usageNames.joined(separator: ", ")],
    ]
    let earlier = earlierPublicKeys.map { ["Earlier:", $0.thumbprint] }
    return identity + earlier + needsAsRows(in: enclave) + [
      ["Held by:", holderInWords],
      [
        "Origin:",
        origin + (isAdopted ? "; adopted from another tool" : isImported ? "; imported, wrapped for this TPM" : ""),
      ],
      ["Exportable:", isNonExportable ? "no" : "yes, to another TPM"], ["Parent:", parentHandle.handleText],
    ] + (file.map { [["File:", $0.printable]] } ?? [])
  }
}

extension KeyUsage {
  static let names: KeyValuePairs<String, KeyUsage> = ["sign": .sign, "agree": .agree]
}

extension UInt32 {
  var handleText: String { "0x" + String(self, radix: 16) }
}
