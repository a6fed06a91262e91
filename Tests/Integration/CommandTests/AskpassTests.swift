import EnclaveTestSupport
import Glibc
import Testing

struct AskpassTests {
  let sign = "ENCLAVE_ASKPASS=./ask " + PromptTests.sign
  let bench: Workbench

  init() throws { bench = try Workbench(promptingFor: "sesame") }

  /// The shell writes it, since a file that this process had open cannot be run while one of its threads forks.
  func install(_ script: String) throws {
    try bench.folder.write("script", "#!/bin/sh\n\(script)\n")
    try bench.ok("install script ask")
  }

  @Test func getsOneArgumentAndNoInput() throws {
    try install(#"echo "$# $(readlink /proc/self/fd/0) ${SSH_ASKPASS_PROMPT-unset} $1" > seen; echo sesame"#)
    try bench.ok(#"SSH_ASKPASS_PROMPT=confirm \#(sign) --reason $'$(id)\a' < message"#)
    let seen = try bench.folder.text("seen")
    #expect(
      seen.hasPrefix("1 /dev/null unset Using the key \"k\"") && seen.hasSuffix("\nReason: $(id)\\u{7}\nPasscode: \n"))
  }

  @Test func losesItsLineEndAndKeepsSpaces() throws {
    for end in ["", #"\n"#, #"\r\n"#] {
      try install("printf ses; sleep 0.02; printf 'ame\(end)'")
      try bench.ok(sign)
    }
    try install(#"printf 'sesame \n'"#)
    try bench.refuses(sign, 5, "wrong")
  }

  @Test func comesAfterFilesAndTheTerminal() throws {
    try install("echo sesame")
    try bench.ok("SSH_ASKPASS=./ask \(PromptTests.sign); SSH_ASKPASS=false \(sign)")
    try bench.ok("ENCLAVE_ASKPASS=false \(PromptTests.sign) --passcode-file passcode")
    try bench.refuses("SSH_ASKPASS_REQUIRE=never SSH_ASKPASS=./ask \(PromptTests.sign)", 6, "--passcode-file")
    try bench.refuses("\(sign) --no-prompt", 6, "--passcode-file")
    #expect(try bench.onTerminal(sign, typing: "\u{4}").status == 6)
  }

  @Test func failuresCostNoTry() throws {
    try bench.refuses(sign, 6, "askpass program", "no program named './ask'")
    try bench.refuses("ENCLAVE_ASKPASS=./message \(PromptTests.sign)", 6, "askpass program", "permission denied")
    for script in ["echo wrong; exit 1", "kill -KILL $$"] {
      try install(script)
      try bench.refuses(sign, 6, "cancelled")
    }
    for script in ["yes", "head -c 4097 /dev/zero"] {
      try install(script)
      try bench.refuses(sign, 10, "limit of 4096 bytes")
    }
    #expect(try bench.triesSpent() == 0)
  }

  @Test func doesNotWaitForAnAgentThatItStarted() throws {
    try install("sleep 200 2>&- & echo $! > agent; echo sesame")
    try bench.ok("\(sign); kill $(< agent)")
  }

  @Test func worksForACallerThatIgnoresItsChildren() throws {
    try install("echo sesame")
    try bench.ok("ENCLAVE_ASKPASS=./ask env --ignore-signal=CHLD \(PromptTests.sign)")
  }

  @Test func isAskedTwiceForANewSecret() throws {
    try install(#"echo "$1" >> seen; head -1 answers; sed -i 1d answers"#)
    try bench.folder.write("answers", "one\ntwo\nnew\nnew\n")
    try bench.ok("ENCLAVE_ASKPASS=./ask enclave passcode change --passcode-file passcode; [ ! -s answers ]")
    #expect(try bench.folder.text("seen").contains("do not match.\nNew passcode: "))
    try bench.ok("\(PromptTests.sign) --passcode-file <(echo new)")
  }

  @Test func endsWithTheCommand() throws {
    try install("sleep 200 & echo $! > dialog; kill $PPID; wait")
    #expect(try bench.sh(sign).status == 128 + SIGTERM)
    let dialog = try #require(pid_t(bench.folder.text("dialog").dropLast()))
    #expect(eventually { processState(dialog) == nil })
  }
}
