internal import CEnclaveSystem
import EnclaveCrypto
import Glibc

/// This process as a whole, which only a program may give up.
package enum CurrentProcess {
  private static let standardSignals: Range<Int32> = 1..<32
  private static let ignoredAtStart: [Int32] = standardSignals.filter(isIgnored)

  /// Call this before changing how any signal is handled, so that `replace` can undo the change.
  package static func noteIgnoredSignals() { _ = ignoredAtStart }

  /// The arguments as they were given, which need not be UTF-8.
  package static var arguments: [[UInt8]] { strings(in: CommandLine.unsafeArgv) }

  /// Becomes another program, so that no copy of a secret stays behind. But for `variables`, the program starts with
  /// what this process was given. It returns only by throwing.
  package static func replace(
    with path: String, _ arguments: [[UInt8]], setting variables: [(name: String, value: SecretBytes)]
  ) throws {
    let ownSetting = Array("TSS2_LOG=\(Environment.quietTSSLog)".utf8)
    let inherited = Self.strings(in: enclave_environment()).filter { entry in
      entry != ownSetting && !variables.contains { entry.starts(with: "\($0.name)=".utf8) }
    }
    let added = variables.map { SecretBytes("\($0.name)=") + $0.value }
    let strings = (arguments + inherited).map { SecretBytes($0) } + added
    let block = SecretBytes(joining: strings.flatMap { [$0, SecretBytes([0])] })
    let failure = block.withUnsafeBytes { block in
      var next = UnsafeMutablePointer(mutating: block.baseAddress?.assumingMemoryBound(to: CChar.self))
      let pointers = strings.map { string in exchange(&next, with: next?.advanced(by: string.count + 1)) }
      restoreIgnoredSignals()
      execve(path, pointers.prefix(arguments.count) + [nil], pointers.dropFirst(arguments.count) + [nil])
      return errno
    }
    throw EnclaveError.system(failure, "run \(path)")
  }

  private static func restoreIgnoredSignals() {
    for number in standardSignals where isIgnored(number) != ignoredAtStart.contains(number) {
      signal(number, ignoredAtStart.contains(number) ? SIG_IGN : SIG_DFL)
    }
  }

  private static func isIgnored(_ number: Int32) -> Bool {
    var action = sigaction()
    sigaction(number, nil, &action)
    return unsafeBitCast(action.__sigaction_handler.sa_handler, to: Int.self) == unsafeBitCast(SIG_IGN, to: Int.self)
  }

  /// The C strings of a list that ends in NULL.
  private static func strings(in list: UnsafePointer<UnsafeMutablePointer<CChar>?>?) -> [[UInt8]] {
    var strings: [[UInt8]] = []
    while let string = list?[strings.count] {
      strings.append(Array(UnsafeRawBufferPointer(start: string, count: strlen(string))))
    }
    return strings
  }
}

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
