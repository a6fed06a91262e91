internal import CEnclaveSystem
import Glibc

/// This process's environment variables.
package enum Environment {
  /// What the driver sets TSS2_LOG to. The second part names no module of tss2: it marks the value as ours.
  package static let quietTSSLog: String = "all+none,enclave+none"

  /// A variable's value. An empty one counts as unset.
  package static func value(_ name: String) -> String? {
    guard let value = getenv(name), value.pointee != 0 else { return nil }
    return String(cString: value)
  }

  /// The variable that turns prompts off.
  package static let noPrompt: String = "ENCLAVE_NO_PROMPT"

  /// Any value of `noPrompt` but a plain "no" turns prompts off, so that a script with a typo never waits on one.
  package static var allowsPrompts: Bool { ["0", "false", "no"].contains(value(noPrompt)?.lowercased() ?? "0") }

  /// The environment as the user gave it, so that other TPM tools still report their errors.
  package static var forChildren: [String: String] {
    var variables: [String: String] = [:]
    var cursor = enclave_environment()
    while let entry = cursor?.pointee {
      cursor = cursor?.successor()
      let bytes = String(cString: entry).utf8
      guard let equals = bytes.firstIndex(of: UInt8(ascii: "=")) else { continue }
      let name = String(decoding: bytes[..<equals], as: UTF8.self)
      if variables[name] == nil { variables[name] = String(decoding: bytes[equals...].dropFirst(), as: UTF8.self) }
    }
    if variables["TSS2_LOG"] == quietTSSLog { variables["TSS2_LOG"] = nil }
    return variables
  }
}
