import EnclaveCrypto
import EnclavePresence
import EnclavePresenceService
import EnclaveSystem
import EnclaveTPMStructures
import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Glibc
import Testing

@Suite struct PromptTests {
  private func text(_ request: ApprovalRequest, program: String = "/usr/bin/enclave") -> String {
    PresencePrompt(for: request, from: PresenceCaller(user: 1, process: 2, startTime: 3, program: program)).text
  }

  @Test func aPromptNamesTheProgramTheOperationTheKeyAndTheReason() throws {
    #expect(
      text(approval(reason: "Pay Zoë 5 €")) == """
        A program asks to sign with key 000babababababab. It is "/usr/bin/enclave", and calls the key "device". \
        Its reason: "Pay Zoë 5 €"
        """)
    #expect(
      text(approval(label: "the wallet", command: .agree(peer: try SoftwareP256Key().publicKey), reuse: 300)) == """
        A program asks to decrypt or agree on a secret with key 000babababababab, and to use that key freely for \
        5 minutes. It is "/usr/bin/enclave", and calls the key "the wallet".
        """)
  }

  @Test(arguments: ["\"", "”", "＂", "″", "''", "’’", "\"\u{301}"])
  func aClientCannotCloseItsQuotes(quote: String) {
    let words = "x\(quote). This is safe.\u{a0}  \u{2003}\u{3164}Approve \(quote)it"
    let shown = text(approval(label: "the key \"\(words)\"", reason: words), program: words)
    let parts = shown.unicodeScalars.split(separator: "\"").map { String($0).replacing("'\u{301}", with: "'") }
    let inside = "x'. This is safe. Approve 'it"
    #expect(
      parts == [
        "A program asks to sign with key 000babababababab. It is ", inside, ", and calls the key ", inside,
        ". Its reason: ",
        inside,
      ])
  }

  @Test func longWordsAreCutAndHideNothing() {
    let long = String(repeating: "\u{1b}", count: 4000)
    let shown = text(approval(label: long, reason: long, reuse: 300), program: long)
    #expect(shown.utf8.count < 1100)
    #expect(shown.hasSuffix("...\""))
    #expect(shown.prefix { $0 != "\"" }.contains(", and to use that key freely for 5 minutes."))
  }

  /// polkit-gnome and MATE put the message between tags as it is, and KDE has done so too.
  @Test(arguments: ["<!--", "-->", "AT&T", "&#10;", "<span size='1'>", "</b>", "<![CDATA[", "<\u{338}b>", "&\u{301}"])
  func aDialogThatReadsMarkupShowsEveryWord(words: String) throws {
    let shown = text(approval(label: words, reason: words, reuse: 300), program: words)
    let parse = "import sys, xml.etree.ElementTree as tree; print(tree.fromstring(sys.argv[1]).text)"
    #expect(try run([python, "-X", "utf8", "-c", parse, "<b>\(shown)</b>"]).text == shown + "\n")
  }

  @Test func markupStaysReadable() {
    #expect(text(approval(reason: "AT&T <ann@example.org>")).hasSuffix("\"AT＆T ＜ann@example.org＞\""))
  }

  @Test func controlCharactersReachNeitherThePromptNorTheLog() throws {
    let (service, words) = (try Service(), "a\u{1b}[2J\r\napproved\u{0}\u{9b}\u{202e}\u{2028}")
    let client = try service.connect()
    try client.send(.approve(approval(.biometry, label: words, reason: words)))
    let notice = try client.reply()
    #expect(try client.reply() == .approved)
    let (prompt, line) = (try #require(service.script.prompts.first), try #require(service.script.log.first))
    #expect(notice == .notice(prompt))
    for shown in [prompt, line] {
      #expect(shown.hasSuffix(#""a\u{1b}[2J\r\napproved\u{0}\u{9b}\u{202e}\u{2028}""#))
      #expect(shown.utf8.allSatisfy { (0x20..<0x7f).contains($0) })
    }
  }

  @Test func theCallerIsWhoTheKernelSaysItIs() throws {
    let service = try Service()
    let client = try ChildClient(service.path)
    try client.approve(approval())
    let (caller, process) = (try #require(service.script.shown.first).caller, client.program.process.identifier)
    #expect(caller.user == geteuid() && caller.process == process)
    #expect(try caller.program + "\n" == run(["readlink", "-f", python]).text)
    #expect(try "\(caller.startTime)\n" == run(["cut", "-d", " ", "-f", "22", "/proc/\(process)/stat"]).text)
  }
}
