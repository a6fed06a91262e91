import EnclaveCoding
import EnclaveCommandLine
import TPMEnclave

enum VerifyCommand {
  static let command: Command = Command(
    "verify", "Check an ECDSA signature.",
    details: """
      It needs no TPM. It exits 0 in silence if the signature is good, and 1 if it is not.
      It accepts high and low S, and with -k the key's earlier keys. With --lines, blank lines among the signatures are skipped, and the error names the \
      first line that does not match. Unequal numbers exit 1, and so does no input at all, so that a failed pipe \
      cannot pass for a verified log. Each signature covers its line alone, so it cannot show that lines were dropped \
      or reordered together with their signatures.
      """,
    parameters: [.key, .publicKey, signature, .input, .hash, .digest, lines, .output, .force, .agent],
    rules: [
      .exactlyOne([.key, .publicKey]), .atMostOne([.digest, .input]), .atMostOne([.digest, lines]), .outputNeedsJSON,
    ],
    examples: [
      .init("Check a file on any machine", "enclave verify --public-key release.pub --signature notes.sig notes.txt"),
      .init("Check a log line by line", "enclave verify -k release --lines --signature audit.sigs audit.log"),
    ],
    action: run)

  private static let signature: Parameter = .flag(
    "--signature", value: "FILE", "The signature: DER or raw, as binary, hex, base64 or base64url.", completion: .file
  ).required
  private static let lines: Parameter = .flag(
    "--lines", "Check each line against the signature in the same place, as 'sign --lines' wrote them.")

  private static let mismatchHint: String = "Check the key, the hash, and that the message is the same byte for byte."

  private static func run(_ arguments: Arguments) throws {
    let hash = try arguments.hash()
    let digest = try arguments.digest()
    let output = try Output(arguments)
    let keys =
      try arguments[.key].map { try arguments.enclave().keys.load($0).generations.map(\.publicKey) } ?? [
        arguments.publicKeyFile()
      ]
    let signatures = try Input(arguments.value(of: signature))
    var (count, signer) = (1, keys.first)
    if arguments.has(lines) {
      count = try verifyLines(of: Input(arguments[.input]), against: LineReader(signatures), keys: keys, hash: hash)
    } else {
      let readings = try signatures.parse { try P256Signature.readings(of: $0) }
      let digest = try digest ?? Input(arguments[.input]).digest(hash)
      signer = keys.signer(of: digest, among: readings)
      guard signer != nil else {
        throw EnclaveError(.verificationFailed, "The signature does not match the message and key.", hint: mismatchHint)
      }
    }
    try output.finish(report: [
      "valid": .bool(true), "signatures": .integer(count), "thumbprint": JSON(signer?.thumbprint),
    ])
  }

  private static func verifyLines(
    of input: Input, against signatures: LineReader, keys: [P256PublicKey], hash: HashAlgorithm
  ) throws -> Int {
    let progress = Progress("Verifying", reading: input)
    defer { progress.clear() }
    let digests = try LineDigests(LineReader(input, progress: progress), hash: hash)
    while let digest = try digests.next() {
      let number = digests.lines.count
      guard let readings = try signatures.nextSignature() else {
        throw EnclaveError(
          .verificationFailed, "Line \(number) has no signature: there are fewer signatures than lines.")
      }
      guard keys.signer(of: digest, among: readings) != nil else {
        throw EnclaveError(.verificationFailed, "Line \(number) does not match its signature.", hint: mismatchHint)
      }
    }
    guard try signatures.nextSignature() == nil else {
      throw EnclaveError(
        .verificationFailed, "Line \(digests.lines.count + 1) is missing: there are more signatures than lines.")
    }
    guard digests.lines.count > 0 else {
      throw EnclaveError(
        .verificationFailed, "Nothing was verified: there are no lines and no signatures.",
        hint: "Check the files, and any command that should have written them.")
    }
    return digests.lines.count
  }
}

extension [P256PublicKey] {
  fileprivate func signer(of digest: [UInt8], among readings: [P256Signature]) -> P256PublicKey? {
    first { key in readings.contains { key.isValidSignature($0, forDigest: digest) } }
  }
}

extension LineReader {
  private static let longestSignatureLine: Int = 4096

  /// Every way to read the next line that is not blank.
  fileprivate func nextSignature() throws -> [P256Signature]? {
    while true {
      let place = "\(input.name), line \(count + 1)"
      var line: [UInt8] = []
      let isComplete = try next { piece in
        guard line.count + piece.count <= Self.longestSignatureLine else {
          throw EnclaveError(.inputTooLarge, "This line is too long to be a signature.").located(place)
        }
        line += piece
      }
      guard isComplete else { return nil }
      let text = line.withoutUTF8Mark
      if text.allSatisfy(" \t\r".utf8.contains) { continue }
      do {
        return try P256Signature.readings(of: text)
      } catch let error as EnclaveError {
        throw error.located(place)
      }
    }
  }
}
