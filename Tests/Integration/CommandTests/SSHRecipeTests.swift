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

  @Test func aRealServerLetsTheKeyLogIn() throws {
    try bench.ok(part("ssh-login.sh", part("sshd.sh"), blocks[0], blocks[1], blocks[2]))
  }

  @Test func gitVerifiesASignedCommit() throws {
    try bench.ok(part("git-signing.sh", blocks[0], blocks[3]))
  }
}
