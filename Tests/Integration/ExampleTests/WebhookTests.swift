import EnclaveTestSupport
import EnclaveTesting
import Testing

@Suite(.softwareTPM) struct WebhookTests {
  let verify = "Examples/webhook/verify-webhook.sh key.pem headers body"
  let shell: UserShell

  init() throws {
    shell = try UserShell(environment: SoftwareTPM.current.environment)
    try shell("source '\(UserShell.scripts)/signed-webhook.sh'").succeeded()
  }

  @Test func headersVerifyAsAProxyPassesThemOn() throws {
    try shell(#"sed -i 's/^Webhook-/webhook-/; s/$/\r/' headers"#).succeeded()
    #expect(try shell(verify).succeeded().text == "Verified OK\n")
  }

  @Test(arguments: [
    ("echo >> body", "does not match"),
    (#"sed -i "1s/ .*/ $(($(date +%s) + 100))/" headers"#, "does not match"),
    ("sed -i 2d headers", "does not match"),
    ("sed -i '1s/ .*/ 1000000000/' headers", "too old"),
    ("sed -i '1s/ .*/ 99999999999/' headers", "a clock is wrong"),
    ("sed -i '1s/ .*/ 1+1/' headers", "no valid timestamp"),
    ("sed -i 1d headers", "no valid timestamp"),
  ])
  func aChangedDeliveryIsRefused(change: String, reason: String) throws {
    try shell(change).succeeded()
    let result = try shell(verify)
    #expect(result.status == 1 && result.errors.contains(reason), "\(result.errors)")
  }

  @Test(arguments: [("absent body", 3), ("hooks absent", 1), ("hooks", 2)])
  func aFailurePrintsNoHeaders(arguments: String, status: Int32) throws {
    let result = try shell("Examples/webhook/sign-webhook.sh \(arguments)")
    #expect(result.status == status && result.output.isEmpty && !result.errors.isEmpty)
  }
}
