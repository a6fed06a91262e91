import EnclaveSystem
import EnclaveTestSupport
import Testing

/// The commands of docs/guides/ssh.md, against a real sshd and a real git.
struct SSHRecipeTests {
  let bench: Workbench
  let blocks: [String]

  init() throws {
    bench = try Workbench()
    let page = String(decoding: try Files.read(repositoryRoot + "/docs/guides/ssh.md", limit: 1 << 20), as: UTF8.self)
    blocks = page.split(separator: "\n```").filter { $0.hasPrefix("sh\n") }.map { String($0.dropFirst(3)) }
    try #require(blocks.count == 4)
  }

  func withAgent(_ script: String) throws -> String {
    try bench.ok("XDG_RUNTIME_DIR=$PWD; trap 'kill $!' EXIT\n{ \(blocks[0])\n} > /dev/null\n\(script)")
  }

  /// sshd speaks over a pipe, as the one user of a namespace, so it needs no port, no root and no account.
  @Test func aRealServerLetsTheKeyLogIn() throws {
    try bench.folder.write(
      "serve",
      """
      unpacked='\(repositoryRoot)/.build/sshd'
      sshd=(/usr/sbin/sshd)
      if [[ ! -x $sshd ]]; then
        sshd=("$unpacked/usr/sbin/sshd")
        export LD_LIBRARY_PATH=$(printf %s: "$unpacked"/{usr/,}lib/*-linux-*)
        for part in session auth; do
          program=$unpacked/usr/lib/openssh/sshd-$part
          if [[ -x $program ]]; then sshd+=(-o "Sshd${part}Path=$program"); fi
        done
      fi
      mount --bind passwd /etc/passwd
      exec unshare --map-user=1000 --map-group=1000 "${sshd[@]}" -i -f sshd_config -E "$PWD/sshd.log"
      """)
    let folder = bench.folder.path
    try bench.folder.write("passwd", "guest:x:1000:1000::\(folder):/bin/sh\n")
    try bench.folder.write(
      "sshd_config",
      "HostKey \(folder)/host\nAuthorizedKeysFile authorized_keys\nAuthenticationMethods publickey\nStrictModes no\n")
    try bench.folder.write(
      "ssh_config",
      """
      ProxyCommand unshare --map-root-user --mount bash -e serve
      User guest
      BatchMode yes
      IdentityFile none
      UserKnownHostsFile \(folder)/known_hosts
      GlobalKnownHostsFile none

      """)
    let output = try withAgent(
      """
      ssh() { command ssh -F ssh_config "$@"; }
      ssh-keygen -q -t ed25519 -N '' -f host; echo "server $(< host.pub)" > known_hosts
      \(blocks[1])
      ssh server true 2> refusal || grep -q 'Permission denied' refusal || cat refusal sshd.log
      cp login.pub authorized_keys
      \(blocks[2])
      """)
    #expect(output == "hello\n")
    #expect(try bench.folder.text("refusal").contains("Permission denied"))
    #expect(try bench.folder.text("sshd.log").contains("Accepted publickey for guest"))
  }

  @Test func gitVerifiesASignedCommit() throws {
    let output = try withAgent(
      """
      unset ${!GIT_@}; export GIT_CONFIG_NOSYSTEM=1
      git init -q repository; cd repository; git config user.name Test; git config user.email test@example.org
      \(blocks[3])
      git log --format='%G? %GS'
      """)
    #expect(output == "G test@example.org\n")
  }
}
