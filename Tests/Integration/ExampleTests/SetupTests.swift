import EnclaveTestSupport
import Testing

/// Runs Scripts/setup on a PATH of stand-ins, so that nothing is installed.
@Suite struct SetupTests {
  let machine: Scratch

  init() throws {
    machine = try Scratch()
    try run(
      ["sh", "-c", "for p in bash dirname env ln; do ln -s \"$(command -v $p)\" .; done"], directory: machine.path
    )
    .succeeded()
    try add("swift", "echo 'Swift version 6.2 (swift-6.2-RELEASE)'")
    try add("id", "echo 1000")
    try add("swtpm")
    try add("sudo", #"printf 'sudo ' >> "$PATH/log"; exec "$@""#)
  }

  @Test func withNothingMissingItInstallsNothing() throws {
    try addApt()
    try add("swtpm_setup")
    #expect(try setup().succeeded().errors.contains("in place"))
    #expect((try? machine.read("log")) == nil)
  }

  @Test(arguments: [("1000", "sudo "), ("0", "")])
  func itUpdatesThenInstallsOnlyWhatIsMissing(user: String, prefix: String) throws {
    try add("id", "echo \(user)")
    try addApt(onInstall: #"ln -s swtpm "$PATH/swtpm_setup""#)
    #expect(try setup().succeeded().errors.contains("Installing with \(prefix)apt-get: swtpm-tools\n"))
    #expect(try machine.text("log") == "\(prefix)update\n\(prefix)install --yes --no-install-recommends swtpm-tools\n")
  }

  @Test(arguments: [("exit 100", "could not install: swtpm-tools"), (":", "cannot be found")])
  func aFailedInstallationIsAnError(onInstall: String, reason: String) throws {
    try addApt(onInstall: onInstall)
    try expectRefusal(reason)
  }

  @Test func withNoAptItListsWhatIsMissing() throws {
    try expectRefusal("these Debian packages:\n  swtpm-tools (the program swtpm_setup)\n")
  }

  @Test func withNoSudoItGivesTheCommandForRoot() throws {
    try addApt()
    try run(["rm", machine.file("sudo")]).succeeded()
    try expectRefusal("As root, run: apt-get update && apt-get install swtpm-tools\n")
  }

  @Test(arguments: [("5.10.1", false), ("6.1.3", false), ("6.10", true), ("7.0-dev", true)])
  func swiftMustBeRecent(version: String, isEnough: Bool) throws {
    try add("swtpm_setup")
    try add("swift", "echo 'Swift version \(version)'")
    if isEnough { try setup().succeeded() } else { try expectRefusal("Swift \(version) is too old.") }
  }

  private func add(_ program: String, _ script: String = "") throws {
    try machine.write(program, "#!/bin/sh\n\(script)\n", mode: 0o700)
  }

  private func addApt(onInstall: String = ":") throws {
    try add("apt-get", #"shift 3; echo "$*" >> "$PATH/log"; if [ "$1" = install ]; then \#(onInstall); fi"#)
  }

  private func setup() throws -> RunResult {
    try run(["\(repositoryRoot)/Scripts/setup"], environment: ["PATH": machine.path])
  }

  private func expectRefusal(_ reason: String) throws {
    let result = try setup()
    #expect(result.status == 1 && result.errors.contains(reason), "\(result.errors)")
  }
}
