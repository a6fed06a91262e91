import EnclaveTestSupport
import EnclaveTesting
import Foundation
import Testing

/// tpm2-tools' view of a TPM, which owes nothing to this package's driver.
struct Probe {
  let tcti: String

  @discardableResult
  func attempt(_ arguments: [String]) throws -> RunResult { try run(arguments, environment: ["TPM2TOOLS_TCTI": tcti]) }

  @discardableResult
  func tool(_ arguments: String...) throws -> String { try attempt(arguments).succeeded().text }

  /// The value after `name:` in a tool's output.
  func field(_ name: String, _ arguments: String...) throws -> String {
    let lines = try attempt(arguments).succeeded().text.split(separator: "\n").map {
      $0.split(separator: ":", maxSplits: 1).map { $0.trimmingCharacters(in: .whitespaces) }
    }
    return try #require(lines.first { $0.count == 2 && $0[0] == name }?.last)
  }

  func pcr(_ index: Int) throws -> String { try field("\(index)", "tpm2_pcrread", "sha256:\(index)").lowercased() }

  func property(_ name: String) throws -> String { try field(name, "tpm2_getcap", "properties-variable") }

  func wrongGuesses() throws -> String { try property("TPM2_PT_LOCKOUT_COUNTER") }

  /// Differs between TPMs, and stays the same until a clear.
  func identity() throws -> String {
    defer { _ = try? tool("tpm2_flushcontext", "-t") }
    return try field("x", "tpm2_createprimary", "-G", "ecc")
  }

  /// Defines an index whose password is "right", and at which wrong guesses count.
  func defineGuardedIndex() throws {
    try tool("tpm2_nvdefine", "0x1500001", "-s", "8", "-a", "authread|authwrite|nt=counter", "-p", "right")
    #expect(try guess("right"))
  }

  func guess(_ password: String) throws -> Bool {
    try attempt(["tpm2_nvincrement", "0x1500001", "-P", password]).status == 0
  }
}

extension SoftwareTPM {
  var probe: Probe { Probe(tcti: tcti) }
}

func exists(_ path: String) -> Bool { access(path, F_OK) == 0 }

/// The live processes whose working folder is `directory`, even if it has been removed.
func processes(in directory: String) throws -> [pid_t] {
  try FileManager.default.contentsOfDirectory(atPath: "/proc").compactMap { pid_t($0) }.filter {
    let folder = try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/\($0)/cwd")
    return folder == directory || folder == directory + " (deleted)"
  }
}
