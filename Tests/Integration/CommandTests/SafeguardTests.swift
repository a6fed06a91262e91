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

  @Test func encryptFreesNoMemoryThatHoldsPlaintext() throws {
    let bench = try Workbench(keys: "k")
    try bench.folder.write(
      "watch.c",
      """
      #define _GNU_SOURCE
      #include <malloc.h>
      #include <string.h>
      #include <unistd.h>
      void __libc_free(void *), *__libc_realloc(void *, size_t);
      static void check(void *p) { if (p && memmem(p, malloc_usable_size(p), "top-secret", 10)) _exit(99); }
      void free(void *p) { check(p); __libc_free(p); }
      void *realloc(void *p, size_t size) { check(p); return __libc_realloc(p, size); }
      """)
    try bench.folder.write("plain", String(repeating: "top-secret", count: 50_000))
    try bench.ok("clang -shared -fPIC watch.c -o watch.so")
    try bench.refuses("LD_PRELOAD=./watch.so bash -c 'x=$(< plain); x=y'", 99)
    try bench.ok(
      """
      cat plain | LD_PRELOAD=./watch.so enclave encrypt -k k | enclave decrypt -k k | cmp - plain
      head -c 1000 plain > short
      for file in plain short; do LD_PRELOAD=./watch.so enclave encrypt -k k $file -o $file --force; done
      """)
  }

  @Test func aKeyInAnyFormIsNotReplaced() throws {
    let bench = try Workbench(keys: "k")
    let forms = [
      #"printf '\xef\xbb\xbf'; cat"#, #"printf '\n\nnote\n'; cat"#, "iconv -t UTF-16",
      #"printf '\xfe\xff'; iconv -t UTF-16BE"#, "head -n 2",
    ]
    for form in forms {
      try bench.ok("{ \(form); } < \(bench.keyFile("k")) > copy")
      try bench.refuses("enclave key public k -o copy --force", 4, "holds a TPM key")
    }
    try bench.ok("enclave key public k -o k.pub --force")
  }

  @Test func outputStaysOutOfTheStore() throws {
    let bench = try Workbench(keys: "k")
    let state = "$ENCLAVE_HOME/simulator/tpm/tpm2-00.permall"
    try bench.ok(
      """
      mkdir -p $ENCLAVE_HOME/simulator/tpm; echo state > \(state)
      ln -s $ENCLAVE_HOME/keys folder; ln -s folder/z.pem link
      """)
    for path in [state, "$ENCLAVE_HOME/keys/z.pem", "folder/z.pem", "folder/../keys/z.pem", "link"] {
      try bench.refuses("enclave key create z --json -o \(path) --force", 2, "could destroy a key")
    }
    #expect(try bench.ok("cat \(state); enclave key list | cut -d' ' -f1") == "state\nk\n")
    try bench.ok("enclave key public k -o $ENCLAVE_HOME/keys.pub")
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
