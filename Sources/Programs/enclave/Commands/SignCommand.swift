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

  static let command: Command = Command(
    "sign", "Sign with ECDSA.",
    details: """
      The input may be of any size, and is taken byte for byte. The signature is binary DER, as from \
      'openssl dgst -sign'.
      """,
    parameters: [.key.required, .input, format, .encoding, .hash, .digest, lines, .output, .force],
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
      try signLines(of: Input(arguments[.input]), hash: hash, key: key, context: context, to: output) { signature in
        encoding.encode(format.bytes(of: signature)) + [0x0a]
      }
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

  /// The key stays loaded only while nothing can block. Every wait, for input or for output, is in the outer loop.
  private static func signLines(
    of input: Input, hash: HashAlgorithm, key: EnclaveKey, context: AuthenticationContext, to output: Output,
    line: (P256Signature) -> [UInt8]
  ) throws {
    // Signatures that go to a pipe may end up on the terminal too, and progress would garble them.
    let progress = output.isFile ? Progress("Signing", reading: input) : nil
    defer { progress?.clear() }
    let digests = try LineDigests(LineReader(input, progress: progress), hash: hash)
    // A line waits for the next, so that it is verified while the TPM works, but never behind a prompt.
    let backlog = key.accessControl == .privateKeyUsage && !key.needsPassword ? 1 : 0
    var unwritten: [PendingSignature] = []
    while let first = try digests.next() {
      // The library may leave the closure to prompt and then run it again, which must neither skip nor repeat a line.
      var next: [UInt8]? = first
      let outcome = Result {
        try key.blocking.withSigner(context: context) { signer in
          while let digest = next {
            unwritten.append(try signer.pendingSignature(forDigest: digest))
            guard output.isReady, !signer.shouldYield else { return }
            if unwritten.count > backlog {
              // If this line fails, none after it may be written.
              var rest = exchange(&unwritten, with: [])
              try output.write(line(rest.removeFirst().verified()))
              unwritten = rest
            }
            next = try digests.next { input.isReady && !signer.shouldYield }
          }
        }
      }
      for signature in exchange(&unwritten, with: []) { try output.write(line(signature.verified())) }
      try outcome.get()
    }
    try output.finish()
  }
}
