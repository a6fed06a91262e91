import EnclaveTestSupport
import Testing

/// Real shells on a terminal, with Tab pressed in them.
struct CompletionTests {
  static let cases = [
    ("ke\tcr\t", "key create"), ("sign --li\t", "sign --lines"), ("sign -k dev\t", "sign -k device@lab"),
    ("key show device@\t", "key show device@lab"), ("sign --format=r\t", "sign --format=raw"),
    ("sign mes\t", "sign message"), ("verify --signature=mes\t", "verify --signature=message"),
    ("--tpm device:/d\t", "--tpm device:/dev/tpmrm0"), ("--home=els\t", "--home=elsewhere"),
    ("--home=elsewhere sign -k f\t", "--home=elsewhere sign -k far"), ("help sim\tst\t", "help simulator stop"),
    ("simulator exec -- sha256s\t", "simulator exec -- sha256sum"),
  ]

  @Test(arguments: [
    ("bash --norc", "source <(enclave completions bash)"),
    ("zsh -f", "autoload compinit; compinit -u -D; source <(enclave completions zsh)"),
    ("zsh -f", "enclave completions zsh -o _enclave; fpath+=$PWD; autoload compinit; compinit -u -D"),
    ("fish --no-config", "enclave completions fish | source"),
  ])
  func tabCompletes(shell: String, setUp: String) throws {
    let bench = try Workbench(keys: "device@lab")
    try bench.ok("enclave key create far --home elsewhere")
    let terminal = try Terminal(bench, "exec \(shell) -i")
    try terminal.type("\(setUp); bindkey -e; echo set | tr a-z A-Z\r")
    try terminal.wait(for: "SET\n")
    for (index, (keys, _)) in Self.cases.enumerated() {
      // Ctrl-A and Ctrl-E turn the completed line into one that records itself.
      try terminal.type("enclave \(keys)\u{1}echo \u{5} >> lines; echo done\(index) | tr a-z A-Z\r")
      try terminal.wait(for: "DONE\(index)\n")
    }
    let lines = try bench.folder.text("lines").split(separator: "\n").map { $0.hasSuffix("/") ? $0.dropLast() : $0 }
    #expect(lines.map(String.init) == Self.cases.map { "enclave \($1)" })
  }

  @Test func theBashScriptPassesShellcheck() throws {
    try Workbench().ok("enclave completions bash | shellcheck --shell bash -")
  }
}
