import EnclaveCommandLine
import EnclaveEnrollment
import FoundationEssentials
import TPMEnclave

extension Parameter {
  static let audience: Parameter = .flag(
    "--audience", value: "URL", "The server's name for itself. Both sides must give the same, byte for byte.")
  static let otpFile: Parameter = .secretFile("--otp-file", "a Yubico OTP")
  static let askOTP: Parameter = .flag("--ask-otp", "Ask for a Yubico OTP.")
  static let endorsementPasswordFile: Parameter = .secretFile(
    "--endorsement-password-file", "the TPM's endorsement password")

  static func message(_ name: String, from command: String) -> Parameter {
    .operand(name, "What '\(command)' wrote. The default, or '-', is standard input.", completion: .file)
  }
}

extension Arguments {
  func otp() throws -> SecretBytes? { has(.askOTP) ? try askForOTP(or: .otpFile) : try secret(.otpFile) }

  func askForOTP(or file: Parameter) throws -> SecretBytes {
    try ask(for: .otp, "A one-time password is needed: touch your YubiKey.", or: file)
  }

  func message(_ operand: Parameter) throws -> Data {
    try Input(self[operand]).readToEnd(limit: Message.maximumLength, tooLarge: Message.tooLarge)
  }
}

extension Output {
  func finish(message: Data) throws {
    try write(message)
    try finish(text: "\n")
  }
}
