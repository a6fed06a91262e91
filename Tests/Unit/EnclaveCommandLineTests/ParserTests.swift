import EnclaveCommandLine
import EnclaveCrypto
import EnclaveTestSupport
import Testing

struct ParserTests {
  @Test(arguments: [
    "sign -k a f --json", "sign f --json --key a", "--json -k a sign f", "--key=a sign --json f", "sign -ka f --json",
    "sign -k=a --json -- f", "--json -k a -- sign f",
  ])
  func flagsGoAnywhere(line: String) throws {
    let arguments = try parse(line)
    #expect(arguments.path.title == "tool sign")
    #expect(arguments[.key] == "a")
    #expect(arguments[.file] == "f")
    #expect(arguments.has(.json))
  }

  @Test func valuesStayAsTyped() throws {
    #expect(try parse("-k sign sign")[.key] == "sign")
    #expect(try parse("sign -k a -")[.file] == "-")
    #expect(try parse("sign --public-key - f")[.publicKey] == "-")
    #expect(try parse("sign -k a -- --json")[.file] == "--json")
    #expect(try parse("sign --key=-a=b")[.key] == "-a=b")
    #expect(try parse("sign --key=\u{301}a")[.key] == "\u{301}a")
    #expect(try parse("sign -k a --header 1 --header=2").all(.header) == ["1", "2"])
  }

  @Test(arguments: ["exec -- ls --json -- -h", "exec ls --json -- -h"])
  func aProgramKeepsItsOwnFlags(line: String) throws {
    let arguments = try parse(line)
    #expect(arguments.all(.program) == ["ls", "--json", "--", "-h"])
    #expect(!arguments.has(.json) && !arguments.has(.help))
  }

  @Test(arguments: [
    ("sgin", "'sgin' is not a command of 'tool'. Did you mean 'tool sign'?"),
    ("-k a sing", "Did you mean 'tool sign'?"), ("key craete a", "Did you mean 'tool key create'?"),
    ("create a", "Did you mean 'tool key create'?"), ("frobnicate", "See 'tool --help'."),
    ("key", "'tool key' needs a command: create."), ("-k a", "'tool' needs a command: sign, key or exec."),
    ("sign -k a --fromat der", "'tool sign' has no flag --fromat. Did you mean --format?"),
    ("sign -k a --pub f", "Did you mean --public-key?"),
    ("sign -k a --pasword-file f", "Did you mean --password-file?"),
    ("sign -k a --password-fiel f", "Did you mean --password-file?"),
    ("key create a --format der", "'tool key create' has no flag --format."),
    ("sign -k a --key b", "--key is given more than once."), ("--json sign -k a --json", "more than once"),
    ("sign -k", "--key needs a value."), ("sign -k --json", "--key needs a value."),
    ("sign --key=", "The value of --key is empty."), ("sign -k a ", "FILE is empty."),
    ("sign", "'tool sign' needs -k NAME or --public-key FILE."),
    ("sign -k a --public-key b", "--key and --public-key cannot be used together."),
    ("sign -k a --digest 00 f", "--digest and FILE cannot be used together."),
    ("sign -k a --length 1", "--length needs --digest HEX."), ("key create", "'tool key create' needs NAME."),
    ("exec --", "'tool exec' needs CMD."), ("sign -k a --json=1", "--json takes no value."),
    ("sign -k a f g", "'tool sign' takes only FILE."), ("sign --password=x", "Use --password-file FILE."),
  ])
  func mistakesAreNamed(line: String, expected: String) throws {
    let error = try #require(throws: EnclaveError.self) { try parse(line) }
    #expect(error.code == .invalidArgument)
    #expect(error.description.contains(expected))
  }

  @Test(arguments: [
    "sign -k a --password=hunter2", "sign -k a --password hunter2", "--password hunter2 sign -k a",
    "sign -k a --passwordhunter2", "sign -k a --password:hunter2", "sign -k a -phunter2", "-p hunter2 sign",
    "sign -k a --pin=hunter2", "sign -k a --json=hunter2", "sign -k a f hunter2", "password=hunter2 sign",
    "key --secret hunter2 create a",
  ])
  func aPossibleSecretIsNeverQuoted(line: String) throws {
    let error = try #require(throws: EnclaveError.self) { try parse(line) }
    #expect(!error.description.contains("hunter2"))
  }

  @Test func helpAndJSONSurviveAMistake() {
    let arguments = Arguments(parsing: words("sign --wrong -k --help --json"), root: sample)
    #expect(arguments.has(.help) && arguments.has(.json) && arguments.namesCommand)
  }

  @Test func valuesAreConverted() throws {
    #expect(try parse("sign -k a --format DER").choice(.format) { $0 } == "der")
    #expect(try parse("sign -k a --digest 0x0A:ff").bytes(.digest) == [0x0a, 0xff])
    #expect(try parse("sign -k a --digest=").bytes(.digest) == [])
    let wrong = try parse("sign -k a --format pem --digest abc --length 9")
    let messages = [
      #expect(throws: EnclaveError.self) { try wrong.choice(.format) { $0 == "der" ? $0 : nil } },
      #expect(throws: EnclaveError.self) { try wrong.bytes(.digest) },
      #expect(throws: EnclaveError.self) { try wrong.integer(.length, in: 1...8) },
    ].map { $0?.message }
    #expect(
      messages == [
        "--format must be der or raw.", "--digest must be an even number of hex digits.",
        "--length must be a whole number from 1 to 8.",
      ])
  }

  @Test func anyCommandLineIsAcceptedOrRefusedInPrintableWords() {
    let pieces = words("sign key create exec - -- --- -k --key --key= = -= --= -é é \u{1b}[2J --\u{1b} --json  f")
    var generator = SeededGenerator(seed: 2)
    for _ in 0..<2000 {
      let line = (0..<Int.random(in: 0...6, using: &generator)).compactMap { _ in
        pieces.randomElement(using: &generator)
      }
      #expect(!Completer.answer(line, root: sample).isEmpty)
      do {
        try Arguments(parsing: line, root: sample).validate()
      } catch {
        #expect((error as? EnclaveError)?.code == .invalidArgument)
        #expect(!"\(error)".unicodeScalars.contains("\u{1b}"))
      }
    }
  }
}
