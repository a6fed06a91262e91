import EnclaveCrypto
import EnclaveTPMDriver
import TPMEnclave

@testable import EnclaveCommandLine
@testable import enclave

/// Command lines, with NUL between the words, against the table of `enclave`.
struct ArgumentEntries {
  private let root = Self.inert(Program.root)

  func all() -> [FuzzEntry] {
    let lines = CommandPath(root: Program.root).tree.flatMap(\.command.examples).map { example in
      example.line.split(separator: " ").drop { $0 != "enclave" }.dropFirst().map(String.init)
    }
    let seeds = lines.filter { (try? Arguments(parsing: $0, root: root).validate()) != nil }
      .map { $0.joined(separator: "\0").octets }
    let rules = "key create a --require=passcode,biometry --any --accessible when-unlocked --pcrs 0,7"
    let values = ["1h30m", "2.5s", "swtpm:path=/a,port=1", "/usr/lib/libtss2-tcti-mssim.so.0:host=a", "/dev/tpm0"]
    return [
      FuzzEntry("command line", seeds: seeds) { try parse(Self.words($0)) },
      FuzzEntry("completion", seeds: seeds) { try complete(Self.words($0)) },
      FuzzEntry("access rules", seeds: [rules.replacing(" ", with: "\0").octets]) { input in
        let arguments = Arguments(parsing: Self.words(input), root: root)
        try arguments.validate()
        _ = try AccessRules(defaults: .privateKeyUsage).accessControl(from: arguments)
      },
      FuzzEntry("times and addresses", seeds: values.map(\.octets)) { input in
        if let time = Duration(text: input.text) { return try demand("a time is above zero") { time > .zero } }
        let address = try TPMAddress(input.text)
        try demand("an address survives being written") { try TPMAddress(address.tcti) == address }
      },
    ]
  }

  private static func words(_ input: [UInt8]) -> [String] {
    input.split(separator: 0, omittingEmptySubsequences: false).map { Array($0).text }
  }

  /// The same table with nothing in it that runs, or that reads a home to complete a name.
  private static func inert(_ command: Command) -> Command {
    let parameters = command.parameters.map { old in
      guard case .lookup = old.completion else { return old }
      let new = Parameter(
        kind: old.kind, name: old.name, short: old.short, placeholder: old.placeholder, help: old.help,
        completion: .lookup { _ in ["name", "needs quoting"] }, variable: old.variable, isRepeatable: old.isRepeatable)
      return old.isRequired ? new.required : new
    }
    return Command(
      command.name, command.summary, parameters: parameters, rules: command.rules,
      subcommands: command.subcommands.map(inert), action: command.action.map { _ in { @Sendable _ in } })
  }

  private func parse(_ words: [String]) throws {
    let arguments = Arguments(parsing: words, root: root)
    try arguments.validate()
    let path = arguments.path
    let flags = path.flags.flatMap { flag in
      arguments.all(flag).map { flag.placeholder == nil ? flag.name : "\(flag.name)=\($0)" }
    }
    var operands = path.operands.map(arguments.all)
    // Where there is a list and then a program, `--` is what parts them.
    operands.insert(["--"], at: operands.count > 1 && path.operands[0].isRepeatable ? 1 : 0)
    let spelledOut = path.title.split(separator: " ").dropFirst().map(String.init) + flags + operands.joined()
    try demand("a line means the same when it is spelled out in full") {
      let again = Arguments(parsing: spelledOut, root: root)
      try again.validate()
      return again.path.title == path.title
        && (path.flags + path.operands).allSatisfy { again.all($0) == arguments.all($0) }
    }
  }

  private func complete(_ words: [String]) throws {
    let lines = Completer.answer(words, root: root).split(separator: "\n").dropFirst()
    try demand("a completion continues the word, and needs no quoting") {
      lines.map { $0.prefix { $0 != "\t" } }.allSatisfy { word in
        word.hasPrefix(words.last ?? "") && word.allSatisfy { $0.isASCII && !" '\"$`\\;&|<>()*?".contains($0) }
      }
    }
  }
}
