import EnclaveSystem
import EnclaveTestSupport
import Testing

@Suite struct DemoTests {
  let demo = "\(repositoryRoot)/Scripts/demo"

  @Test func everyStepHoldsAndNothingIsLeftBehind() throws {
    let scratch = try Scratch()
    let result = try run(
      [demo], environment: ["ENCLAVE_PROGRAM": enclaveProgram, "TMPDIR": scratch.path, "HOME": scratch.path],
      directory: scratch.path
    ).succeeded()
    #expect(result.text.contains("     Verified OK\n") && result.text.contains("     Meet at noon\n"))
    #expect(result.text.contains("All \(result.text.ranges(of: "Proves: ").count) steps held."))
    #expect(try Files.list(scratch.path) == [])
  }

  @Test(arguments: [("sign", "Step 2"), ("verify", "Step 3"), ("decrypt", "Step 4")])
  func itFailsWhenACommandOnlyClaimsSuccess(command: String, step: String) throws {
    let scratch = try Scratch()
    let faulty = try scratch.write(
      "faulty", "#!/bin/sh\n[ \"$1\" = \(command) ] || exec \"$REAL\" \"$@\"\n", mode: 0o700)
    let result = try run([demo], environment: ["ENCLAVE_PROGRAM": faulty, "REAL": enclaveProgram])
    #expect(result.status == 1 && result.errors.contains("\(step) failed."), "\(result.errors)")
    #expect(!result.text.contains("steps held"))
  }
}
