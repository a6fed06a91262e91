import EnclaveCoding
import EnclaveCommandLine
import EnclaveTPMDriver
import Glibc
import TPMEnclave

/// What a self-test found. It is built from codes and counts alone, since a message may hold a path or a name.
struct SelfTestReport {
  /// The times of one command, quickest first.
  private struct Timing {
    let name: String
    let times: [Duration]

    var figures: [Duration] { [0, times.count / 2, times.count - 1].map { times[$0] } }
  }

  let route: String
  let status: Enclave.Status
  let triesAfter: Int?
  let outcomes: [SelfTest.Outcome]
  let commands: [CommandLog.Entry]

  var text: String {
    let machine = [
      ["enclave:", Release.version], ["Linux:", Self.kernel], ["TPM:", "\(status.kind), through \(route.printable)"],
      ["Manufacturer:", status.manufacturer.printable], ["Firmware:", status.firmwareVersion],
      ["Owner password:", status.hasOwnerPassword ? "set" : "not set"],
      ["Tries left:", "\(status.triesLeft) before, \(triesAfter.map(String.init) ?? "unknown") after"],
    ]
    let steps = outcomes.map { [$0.name, $0.verdict, $0.details] }
    let times = timings.map { [$0.name, String($0.times.count)] + $0.figures.map(\.inMilliseconds) }
    return [machine, steps, [["Command", "Count", "Least ms", "Median ms", "Most ms"]] + times]
      .map(Layout.table).joined(separator: "\n")
  }

  var json: JSON {
    let steps: [JSON] = outcomes.map {
      [
        "name": .string($0.name), "result": .string($0.verdict), "microseconds": .integer($0.time.microseconds),
        "skipped": JSON($0.reasonForSkipping), "code": JSON($0.failure?.code.description),
        "tpmCode": $0.failure?.tpmCode.map { .integer(Int($0)) } ?? .null, "command": JSON($0.refusedCommand),
      ]
    }
    let times: [JSON] = timings.map { timing in
      let figures = zip(["least", "median", "most"], timing.figures).map { ($0, JSON.integer($1.microseconds)) }
      return ["name": .string(timing.name), "count": .integer(timing.times.count), "microseconds": .object(figures)]
    }
    return [
      "passed": .bool(outcomes.allSatisfy { $0.failure == nil }), "version": .string(Release.version),
      "kernel": .string(Self.kernel), "route": .string(route), "software": .bool(status.isSoftware),
      "virtual": .bool(status.isVirtual), "manufacturer": .string(status.manufacturer),
      "firmware": .string(status.firmwareVersion), "ownerPassword": .bool(status.hasOwnerPassword),
      "triesBefore": .integer(status.triesLeft), "triesAfter": triesAfter.map(JSON.integer) ?? .null,
      "steps": .array(steps), "commands": .array(times),
    ]
  }

  private var timings: [Timing] {
    Dictionary(grouping: commands, by: \.name).map { Timing(name: $0, times: $1.map(\.time).sorted()) }
      .sorted { $0.name < $1.name }
  }

  /// The version's numbers alone: what follows them may be the name of whoever built it.
  private static var kernel: String {
    var system = utsname()
    uname(&system)
    return withUnsafeBytes(of: system.release) {
      String(decoding: $0.prefix(while: "0123456789.".utf8.contains), as: UTF8.self)
    }
  }
}

extension Enclave.Status {
  fileprivate var kind: String { isVirtual ? "virtual" : isSoftware ? "software" : "hardware" }
}

extension SelfTest.Outcome {
  fileprivate var verdict: String { failure != nil ? "failed" : reasonForSkipping != nil ? "skipped" : "ok" }

  fileprivate var details: String {
    guard let failure else { return reasonForSkipping ?? (time == .zero ? "" : "\(time.inMilliseconds) ms") }
    let tpmCode = failure.tpmCode.map { "0x" + String($0, radix: 16) + (refusedCommand.map { " from \($0)" } ?? "") }
    return [failure.code.description, failure.cause?.description, tpmCode].compactMap { $0 }.joined(separator: ", ")
  }
}

extension Duration {
  fileprivate var microseconds: Int { Int(clamping: attoseconds / 1_000_000_000_000) }

  fileprivate var inMilliseconds: String { "\(microseconds / 1000).\(microseconds % 1000 / 100)" }
}
