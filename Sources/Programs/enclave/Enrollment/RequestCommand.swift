import EnclaveCommandLine
import EnclaveEnrollment
import TPMEnclave

enum RequestCommand {
  static let command: Command = Command(
    "request", "Make requests that a verifier accepts once.",
    details: "A file that 'request sign' writes is readable by you alone.", subcommands: [sign])

  private static let sign: Command = Command(
    "sign", "Sign a payload of up to 16 MiB for one server.",
    details: """
      The result is an ES256 JSON Web Signature that holds the payload, the audience, the time, a unique id and any \
      OTP. 'verifier check' accepts it for five minutes.
      """,
    parameters: [.key.required, .audience.required, .input, .otpFile, .askOTP, .output, .force],
    rules: [.atMostOne([.otpFile, .askOTP])],
    examples: [
      .init("Sign a request", "enclave request sign -k release --audience https://bank.example notes.txt -o notes.jws")
    ], action: runSign)

  private static func runSign(_ arguments: Arguments) throws {
    let (output, key) = (try Output(arguments, isSecret: true), try arguments.key(for: .sign))
    let payload = try Input(arguments[.input]).readToEnd(
      limit: RequestHeader.maximumPayloadLength, tooLarge: RequestHeader.payloadTooLarge)
    try output.finish(
      message: key.blocking.signedRequest(
        payload, audience: arguments.value(of: .audience), otp: arguments.otp(), context: arguments.context()))
  }
}
