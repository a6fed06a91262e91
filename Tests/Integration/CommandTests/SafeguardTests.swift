import EnclaveTestSupport
import Testing

struct SafeguardTests {
  @Test func aDescriptorThatWasNotPassedIsRefused() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("ln -s /dev/fd/3 link")
    for path in ["/dev/fd/3", "/proc/self/fd/3", "/dev//fd/./3", "link"] {
      try bench.refuses("enclave encrypt -k k \(path) -o box 3<&-", 11, "descriptor 3 was not passed")
      try bench.refuses("enclave sign -k k message --password-file \(path) -o box 3<&-", 11, "was not passed")
      try bench.refuses("enclave encrypt -k k message -o \(path) 3<&-", 11, "was not passed")
    }
    try bench.refuses("enclave encrypt -k k /dev/stdin -o box <&-", 11, "descriptor 0 was not passed")
    try bench.ok("test ! -e box; enclave encrypt -k k link 3< message | enclave decrypt -k k | cmp - message")
  }

  @Test func aKeyInAnyFormIsNotReplaced() throws {
    let bench = try Workbench(keys: "k")
    let forms = [
      #"printf '\xef\xbb\xbf'; cat"#, #"printf '\n\nnote\n'; cat"#, "iconv -t UTF-16",
      #"printf '\xfe\xff'; iconv -t UTF-16BE"#, "head -n 2", #"echo note | iconv -t UTF-16; echo; cat"#,
      #"echo note | iconv -t UTF-16; cat"#,
    ]
    for form in forms {
      try bench.ok("{ \(form); } < \(bench.keyFile("k")) > copy")
      try bench.refuses("enclave key public k -o copy --force", 4, "holds a TPM key")
    }
    try bench.ok("enclave key public k -o k.pub --force")
  }

  @Test func onePipeHasOneReader() throws {
    let bench = try Workbench(keys: "k")
    try bench.refuses("enclave sign -k k --password-file /dev/fd/3 < <(echo pw) 3<&0", 2, "share standard input")
    try bench.refuses("enclave sign -k k /dev/fd/4 --password-file /dev/fd/3 3< <(echo pw) 4<&3", 2, "share one pipe")
    try bench.ok("cat message | enclave verify -k k --signature <(enclave sign -k k message)")
  }

  @Test func noLinesAreNotAVerifiedLog() throws {
    try Workbench(keys: "k").refuses(
      "true | enclave verify -k k --lines --signature /dev/null", 1, "no lines and no signatures")
  }
}
