/// Why input is not a P-256 public key. None of these quotes the input, which may be a private key.
enum KeyRefusal {
  private static let needsP256: String = "Use a key on NIST P-256, which is also called prime256v1 and secp256r1."
  private static let fetchAgain: String = "Get the key again from its owner."

  static let unrecognized: EnclaveError = refusal(
    "The input is not a public key in any known form.",
    "Give a P-256 key as PEM, DER, X9.63, a JWK, an OpenSSH line or a certificate.")
  static let privateKey: EnclaveError = refusal(
    "The input holds a private key, where a public key is needed.",
    "Keep it secret, and give its public half: `openssl pkey -in FILE -pubout` writes that.")
  static let tpmKeyFile: EnclaveError = EnclaveError(
    .malformedInput, "The input is a TPM key file (TSS2 PRIVATE KEY), where a public key is needed.",
    cause: .keyFileForPublicKey, hint: "Give the key's public half.")
  static let bareScalar: EnclaveError = refusal(
    "The input is 32 bytes long, which fits a private key or an Ed25519 key but no P-256 public key.",
    "A P-256 public key has 65, 64 or 33 bytes.")
  static let several: EnclaveError = refusal(
    "The input holds several keys, and there is no telling which is meant.",
    "Put the one key or certificate in a file of its own.")
  static let offCurve: EnclaveError = refusal(
    "The public key is not a point on the P-256 curve.",
    "It is damaged, or it is for another curve such as secp256k1. \(fetchAgain)")
  static let notCanonical: EnclaveError = refusal(
    "The public key is not canonical: a coordinate is too large for the field of P-256.", fetchAgain)
  static let infinity: EnclaveError = refusal(
    "The public key is the point at infinity, which belongs to no private key.", fetchAgain)
  static let notAPoint: EnclaveError = refusal(
    "The public key is not an encoded P-256 point.", "A point is 04 and 64 bytes, or 02 or 03 and 32 bytes.")

  static func otherCurve(_ name: String?) -> EnclaveError {
    refusal("The public key is on \(name.map { "the curve \($0)" } ?? "an unknown curve"), not on P-256.", needsP256)
  }

  static func otherAlgorithm(_ name: String?) -> EnclaveError {
    refusal("The public key is for \(name ?? "an unknown algorithm"), not for P-256.", needsP256)
  }

  static func otherBlock(_ label: String) -> EnclaveError {
    refusal("The input holds a PEM block \"\(label)\", but no public key.", "Give a \"PUBLIC KEY\" block.")
  }

  static func damaged(_ form: String) -> EnclaveError {
    refusal("The input is not a well-formed \(form) public key.", fetchAgain)
  }

  private static func refusal(_ message: String, _ hint: String) -> EnclaveError {
    EnclaveError(.malformedInput, message, hint: hint)
  }
}
