import EnclaveCoding
import EnclaveCommandLine
import EnclaveWallet

extension Wallet.Info {
  func json(file: String, isAuthenticated: Bool) -> JSON {
    let identity: [(name: String, value: JSON)] = [("file", .string(file)), ("thumbprint", .string(keyThumbprint))]
    let facts: [(name: String, value: JSON)] = [
      ("software", .bool(isSoftware)), ("recoveryKey", .bool(hasRecoveryKey)), ("armored", .bool(isArmored)),
      ("length", contentLength.map(JSON.integer) ?? .null), ("authenticated", .bool(isAuthenticated)),
    ]
    return .object(identity + key.needsAsMembers + facts)
  }

  func rows(file: String, in enclave: Enclave) -> [[String]] {
    let recovery =
      hasRecoveryKey
      ? "a recovery key; 'enclave wallet check' proves that yours fits" : "none, so only a backup can rescue it"
    let identity = [["File:", file.printable], ["Thumbprint:", keyThumbprint]]
    return identity + key.needsAsRows(in: enclave) + [
      ["Held by:", key.holderInWords], ["Recovery:", recovery], ["Form:", isArmored ? "armored text" : "binary"],
    ] + (contentLength.map { [["Contents:", "\($0) \($0 == 1 ? "byte" : "bytes")"]] } ?? [])
  }
}
