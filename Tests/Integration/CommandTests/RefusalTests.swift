import EnclaveTestSupport
import EnclaveTesting
import FoundationEssentials
import Testing

struct RefusalTests {
  @Test func aChangedOrTruncatedCiphertextGivesNoOutput() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("enclave encrypt -k k message -o box")
    let box = try bench.folder.read("box")
    let flips: [(Int, Int32, String)] = [
      (0, 10, "not an ECIES"), (1, 10, "not a point"), (64, 10, "not a point"), (65, 1, "changed"), (86, 1, "changed"),
    ]
    for (offset, status, words) in flips {
      var changed = box
      changed[offset] ^= 1
      try bench.folder.write("changed", changed)
      try bench.refuses("enclave decrypt -k k changed", status, words)
    }
    for (length, status, words) in [
      (0, 10, "empty"), (64, 10, "cut short"), (80, 10, "cut short"), (86, 1, "cut short"),
    ] {
      try bench.refuses("head -c \(length) box | enclave decrypt -k k -o out", Int32(status), words)
    }
    try bench.refuses(
      "enclave decrypt -k k box --algorithm eciesEncryptionStandardX963SHA1AESGCM", 1, "did not decrypt")
    try bench.ok("test ! -e out")
  }

  @Test func anAbsentFrozenOrDeadTPM() throws {
    let bench = try Workbench(keys: "k")
    for command in ["status", "key create new", "sign -k k message"] {
      try bench.refuses("enclave \(command) --tpm device:$PWD/tpm0", 8, "/tpm0", "simulator")
    }
    bench.tpm.freeze()
    try bench.refuses("enclave sign -k k message --timeout 300ms", 8, "answer")
    bench.tpm.thaw()
    try bench.ok("enclave sign -k k message")
    bench.tpm.kill()
    try bench.refuses("enclave sign -k k message", 8, "TPM")
  }

  @Test func mistakesOnTheCommandLineCostNoTPMWork() throws {
    let bench = try Workbench(keys: "k")
    let agree = "agree -k k --public-key k.pub"
    let bus = try bench.tpm.recordBus {
      for (command, words) in [
        ("", "Usage: enclave"), ("sgin --help", "'enclave sign'"), ("sign -k k --line", "--lines?"),
        ("sign message", "needs -k NAME"), ("sign -k k --format pem", "der or raw"), ("sign -k k --hash md5", "sha256"),
        ("sign -k k --digest 00", "not 1."), ("sign -k k --digest $(printf %064d 0) --hash sha384", "48"),
        ("sign -k k --digest 00 message", "together"), ("sign -k k --lines --encoding binary", "cannot be binary"),
        ("sign -k k --timeout soon", "--timeout"), ("key list --timeout 0", "--timeout"),
        ("sign -k k $'\\xff'", "UTF-8"), ("sign -k k -o ''", "empty"), ("encrypt -k k --algorithm rsa", "ECIES"),
        ("encrypt -k k --public-key k.pub", "together"), ("verify -k k --signature -", "standard input"),
        ("sign -k k --password-file /dev/stdin", "standard input"), ("verify -k k --signature sig -o out", "--json"),
        (agree, "--raw or --kdf"), ("\(agree) --kdf hkdf", "--length"), ("\(agree) --raw --info 00", "--kdf"),
        ("\(agree) --kdf hkdf --length 8161", "1 to 8160"), ("\(agree) --kdf x963 --length 1 --salt 00", "no salt"),
        ("key public k --encoding hex", "pem is text"), ("completions csh", "bash, zsh or fish"),
      ] {
        try bench.refuses("enclave \(command)", 2, words)
      }
      try bench.refuses("enclave sign -k k absent", 3, "absent")
      try bench.refuses("enclave sign -k k .", 11, "folder")
    }
    #expect(bus.commands.isEmpty)
  }

  @Test func aSecretTypedAsAnArgumentIsNotRepeated() throws {
    let bench = try Workbench(keys: "k")
    for flags in [
      "--password=hunter2", "--password hunter2", "--password-file hunter2", "--owner-password-file=hunter2",
    ] {
      let result = try bench.sh("enclave sign -k k message \(flags)")
      #expect([2, 3].contains(result.status) && result.errors.contains("password-file"))
      #expect(!result.errors.contains("hunter2"))
    }
  }
}
