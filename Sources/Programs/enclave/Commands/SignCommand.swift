import EnclaveCommandLine
import FoundationEssentials
import TPMEnclave

enum SignCommand {
  private enum Format: String, CaseIterable {
    case der, raw

    func bytes(of signature: P256Signature) -> Data {
      self == .der ? signature.derRepresentation : signature.rawRepresentation
    }
  }

  /// One signature a line, for each line of the input.
  private struct Lines: SigningBatch {
    let digests: LineDigests
    let output: Output
    let format: Format
    let encoding: TextEncoding

    var isReadyToWrite: Bool { output.isReady }

    func nextDigest() throws -> [UInt8]? { try digests.next() }

    func nextDigestAtHand(isWanted: () -> Bool) throws -> [UInt8]? {
      try digests.next(mayRead: { digests.lines.input.isReady && !isWanted() })
    }

    func write(_ signature: P256Signature) throws {
      try output.write(encoding.encode(format.bytes(of: signature)) + [0x0a])
    }
  }

  static let command: Command = Command(
    "sign", "Sign with ECDSA.",
    details: """
      The input may be of any size, and is taken byte for byte. The signature is binary DER, as from 'openssl dgst \
      -sign'.
      A signature always has the low S. The raw form is that of JWS and WebCrypto. A digest's length must fit --hash, \
      or without that flag one of the five.
      --lines keeps a CR, and signs empty lines and an unended last line too, of any length. It keeps a passcode or \
      password in memory until the input ends; a typed passcode unlocks the home only once, so after a 'lock' it asks \
      again. With a key that has no rules, a line costs one TPM command while input is ready, and the TPM is free \
      whenever the command waits. The file of -o appears only at the end, so redirect an endless stream instead.
      """,
    parameters: [.key.required, .input, format, .encoding, .hash, .digest, lines, .output, .force, .agent],
    rules: [.atMostOne([.digest, .input]), .atMostOne([.digest, lines])],
    examples: [
      .init("Sign a file", "enclave sign -k release notes.txt -o notes.sig"),
      .init("Sign for an HTTP header", "enclave sign -k release --encoding base64 < notes.txt"),
      .init("Sign each line of a log as it grows", "tail -f audit.log | enclave sign -k release --lines"),
    ],
    action: run)

  private static let format: Parameter = .flag(
    "--format", value: "FORMAT", "DER, which is the default, or the 64 bytes of r and s.",
    completion: .cases(of: Format.self))
  private static let lines: Parameter = .flag(
    "--lines",
    "Sign each line, less its LF, and write one base64 signature a line as it goes. It asks once; an approval lasts 5m."
  )

  /// Longer than any process lives.
  private static let wholeRun: Duration = .seconds(100 * 365 * 86_400)

  private static func run(_ arguments: Arguments) throws {
    let format = try arguments.choice(format, Format.init) ?? .der
    let hash = try arguments.hash()
    let digest = try arguments.digest()
    let output = try Output(arguments)
    let encoding = try arguments.has(lines) ? lineEncoding(arguments) : output.encoding(arguments)
    let key = try arguments.key(for: .sign)
    let context = try arguments.context(reuseDuration: arguments.has(lines) ? wholeRun : .zero)
    if arguments.has(lines) {
      let input = try Input(arguments[.input])
      // Signatures that go to a pipe may end up on the terminal too, and progress would garble them.
      let progress = output.isFile ? Progress("Signing", reading: input) : nil
      defer { progress?.clear() }
      let digests = try LineDigests(LineReader(input, progress: progress), hash: hash)
      try key.blocking.sign(
        Lines(digests: digests, output: output, format: format, encoding: encoding), context: context)
      try output.finish()
    } else {
      let digest = try digest ?? Input(arguments[.input]).digest(hash)
      try output.finish(format.bytes(of: key.blocking.signature(forDigest: digest, context: context)), as: encoding)
    }
  }

  private static func lineEncoding(_ arguments: Arguments) throws -> TextEncoding {
    let encoding = try arguments.choice(.encoding, TextEncoding.init) ?? .base64
    guard encoding != .binary else {
      throw arguments.path.usageError("--lines writes lines of text, so --encoding cannot be binary.")
    }
    return encoding
  }

}
