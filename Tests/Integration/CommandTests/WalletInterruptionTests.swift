import EnclaveTestSupport
import Testing

/// Whatever cuts a write short leaves the old wallet or the new one, whole, and no plaintext.
struct WalletInterruptionTests {
  static let canMount = (try? run(["unshare", "-Urm", "true"]).status) == 0
  /// Each puts the contents of the file `seed` in the wallet disk/w. All but `update` make the recovery key disk/r.
  static let commands = [
    "create disk/w seed --require none --recovery-out disk/r --force", "update disk/w seed",
    "rekey disk/w --recovery-out disk/r",
    "restore w disk/w --recovery-file recovery --require none --recovery-out disk/r --force",
  ]

  @Test(arguments: commands + ["create disk/w seed --require none --recovery-out disk/r"])
  func killedAtEachTPMCommandAndFileStep(command: String) throws {
    let replaces = !command.hasPrefix("create") || command.hasSuffix("--force")
    try Workbench.withWallet().interrupt(
      """
      seed, wallet = Path("seed").read_bytes(), Path("disk/w")
      old = \(replaces ? #"Path("w").read_bytes()"# : "None")
      def finished():
          shutil.rmtree("disk", ignore_errors=True)
          os.mkdir("disk")
          if old:
              wallet.write_bytes(old)
      finished()
      for step in kills(lambda: "wallet \(command)"):
          is_new = (wallet.read_bytes() if wallet.exists() else None) != old
          outcomes.add(is_new)
          if is_new:
              assert enclave("wallet", "open", wallet) == seed
              key = "\(command.hasPrefix("update") ? "recovery" : "disk/r")"
              assert subprocess.check_output(["age", "-d", "-i", key, wallet]) == seed
          assert not any(b"sausage" in path.read_bytes() for path in Path("disk").iterdir())
          finished()
      assert enclave("wallet", "open", "w") == seed
      """)
  }

  @Test func killedInTheMiddleOfTheContents() throws {
    let bench = try Workbench.withWallet()
    let left = try bench.ok(
      """
      mkdir disk; cp w disk; mkfifo pipe; enclave wallet update disk/w pipe & exec 3> pipe
      head -c 1M /dev/zero >&3; kill -9 $!; wait $! || [ $? = 137 ]; cmp w disk/w; ls -A disk
      """)
    #expect(left == "w\n")
  }

  /// The disk starts with no room, and gains a page at a time until the command fits.
  @Test(.enabled(if: canMount), arguments: commands)
  func aFullDisk(command: String) throws {
    let bench = try Workbench.withWallet()
    try bench.folder.write(
      "fill",
      """
      seq 2000 >> seed; enclave wallet update w seed
      mkdir disk; mount -t tmpfs -o size=1m none disk; cp w disk; cat /dev/zero > disk/filler || true
      until enclave wallet \(command) 2> errors; do
        [ $? = 11 ]; grep -qi 'space\\|full' errors; cmp w disk/w; [ "$(ls -A disk | xargs)" = 'filler w' ]
        truncate -s -$(getconf PAGESIZE) disk/filler; echo refused
      done
      if cmp -s w disk/w; then exit 1; fi
      enclave wallet open disk/w | cmp - seed
      """)
    #expect(try bench.ok("unshare -Urm bash -euo pipefail fill").hasPrefix("refused\n"))
  }

  /// Each has begun its file, and has most of its input, before either can finish.
  @Test func twoUpdatesAtOnceLeaveOneWhole() throws {
    try Workbench.withWallet().ok(
      """
      head -c 300K /dev/urandom > a; head -c 300K /dev/urandom > b; mkfifo to-a to-b
      enclave wallet update w to-a & first=$!; enclave wallet update w to-b & second=$!
      exec 3> to-a 4> to-b; cat a >&3; cat b >&4; exec 3>&- 4>&-; wait $first; wait $second
      enclave wallet open w -o out; cmp -s out a || cmp out b; age -d -i recovery w | cmp - out
      """)
  }
}
