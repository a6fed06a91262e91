import EnclaveTestSupport
import EnclaveTesting
import Testing

/// The plugin, driven by the real age.
@Suite(.needsModernAge) struct AgeTests {
  let bench: Workbench

  init() throws { bench = try Workbench() }

  /// Makes the key, NAME.id, and NAME.age from `message`.
  private func make(_ name: String, _ flags: String = "") throws {
    try ok("age_key \(name) \(flags)")
  }

  private func makePasscodeKey() throws {
    try ok("echo sesame > right; enclave passcode set --passcode-file right")
    try make("each", "--require passcode")
  }

  @discardableResult
  private func ok(_ script: String) throws -> String { try bench.ok(ModernAge.script(script)) }

  @Test func aPlainKeyDecryptsEvenWithItsHomeGone() throws {
    try make("plain")
    #expect(try ok("age -d -i plain.id plain.age; stat -c %a plain.id") == "hello\n600\n")
    #expect(try bench.folder.text("plain.id").contains("# recipient: " + bench.folder.text("plain.to")))
    try ok("ENCLAVE_HOME=$PWD/lost; enclave key create k; enclave age identity -k k -o k.id; rm -r lost")
    #expect(try ok("age -e -i k.id message | age -d -i k.id") == "hello\n")
  }

  @Test func encryptingToAnIdentityNeedsNoTPM() throws {
    try make("plain")
    #expect(try bench.tpm.recordBus { try ok("age -e -a -i plain.id -o own.age message") }.commands.isEmpty)
    #expect(try ok("sed 's/$/\\r/' plain.id > crlf.id; age -d -i crlf.id own.age") == "hello\n")
  }

  @Test(arguments: [("sesame", 0, "hello", 0), ("barley", 1, "wrong", 1), ("", 1, "No passcode was entered", 0)])
  func ageAsksForThePasscode(typed: String, status: Int32, words: String, tries: Int) throws {
    try makePasscodeKey()
    // age shows its prompt before it turns echo off, so the passcode may be on the screen.
    let terminal = try Terminal(bench, ModernAge.script("age -d -i each.id each.age | cat"))
    try terminal.wait(for: "Enter the passcode:")
    try terminal.type(typed + "\n")
    #expect(try terminal.finish() == status)
    #expect(terminal.text.contains("\"each\"") && terminal.text.contains(words), "\(terminal.text)")
    #expect(try bench.triesSpent() == tries)
  }

  @Test func aPasscodeKeySurvivesALostHome() throws {
    try makePasscodeKey()
    let terminal = try Terminal(bench, ModernAge.script("rm -r \"$ENCLAVE_HOME\"; age -d -i each.id each.age | cat"))
    try terminal.wait(for: "Enter the passcode:")
    try terminal.type("sesame\n")
    #expect(try terminal.finish() == 0 && terminal.text.contains("hello"), "\(terminal.text)")
  }

  @Test func withNoTerminalOnlyAnUnlockedKeyOpens() throws {
    try makePasscodeKey()
    try make("open", "--accessible when-unlocked")
    try bench.refuses(ModernAge.script("age -d -i each.id each.age"), 1, "age could not ask")
    #expect(try ok("age -d -i open.id open.age") == "hello\n")
    try bench.refuses(ModernAge.script("enclave lock; ENCLAVE_NO_PROMPT=1 age -d -i open.id open.age"), 1, "locked")
  }

  @Test func aFingerprintIsAskedFor() throws {
    let presence = try bench.tpm.startPresence()
    defer { presence.stop() }
    try makePasscodeKey()
    try make("finger", "--require biometry")
    let result = try bench.sh(ModernAge.script("age -d -i finger.id finger.age"))
    #expect(result.text == "hello\n" && result.errors.contains("enclave plugin: "), "\(result.errors)")
    #expect(presence.prompts.count == 1 && presence.prompts.allSatisfy { $0.contains("Decrypt a file with age") })
  }

  @Test func anotherMachinesIdentityGivesWayToOurs() throws {
    let other = try Workbench(keys: "theirs")
    try other.ok("enclave age identity -k theirs -o \(bench.folder.file("theirs.id"))")
    try make("ours")
    let result = try bench.sh(
      ModernAge.script("age -e -i theirs.id -i ours.id message | age -d -i theirs.id -i ours.id"))
    #expect(result.status == 0 && result.text == "hello\n" && result.errors.contains("TPM"), "\(result.errors)")
  }

  @Test func someoneElsesFileCausesNoPromptAndNoTPMCommand() throws {
    try makePasscodeKey()
    try make("other")
    let bus = try bench.tpm.recordBus {
      let (status, text) = try bench.onTerminal(ModernAge.script("age -d -i each.id other.age | cat"))
      #expect(status == 1 && text.contains("identity") && !text.contains("passcode"), "\(text)")
    }
    #expect(bus.commands.isEmpty)
    #expect(try !bench.tpm.recordBus { try ok("age -d -i other.id other.age") }.commands.isEmpty)
  }
}
