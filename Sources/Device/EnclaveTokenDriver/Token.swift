// EnclaveTokenDriver: FIDO2 security keys, through libfido2.

internal import CEnclaveFIDO
import EnclaveCrypto

/// One security key that is plugged in, open for one thread.
package final class Token {
  package struct Assertion {
    package let credential: [UInt8]
    package let authenticatorData: [UInt8]
    package let signature: [UInt8]
    package let isVerified: Bool
    /// Empty unless a salt was given, and the token has hmac-secret.
    package let secret: SecretBytes
  }

  /// CTAP's statuses, and below zero libfido2's own.
  private enum Status {
    static let noAnswer: Int32 = -2
    static let noCredentials: [Int32] = [0x22, 0x2E]
    static let unsupported: [Int32] = [0x16, 0x26, 0x2B]
    static let notTouched: [Int32] = [0x05, 0x27, 0x2D, 0x2F, 0x30, 0x3A, 0x3B, noAnswer]
    /// What a U2F token says when it has the credential, and was told not to wait.
    static let wantsTouch: Int32 = -8
    static let wrongPIN: Int32 = 0x31
    static let mustChangePIN: Int32 = 0x37
    static let blocked: Int32 = 0x32
    static let blockedUntilReplugged: Int32 = 0x34
    static let needsPIN: Int32 = 0x36
  }

  private static let mostTokens: Int = 16
  /// Tokens give up by themselves after about half of this.
  private static let millisecondsToAnswer: Int32 = 60_000

  private let fido: EnclaveFIDO
  private var device: FIDODevice?

  /// There is at least one.
  package static func all() throws -> [Token] {
    guard let fido = enclave_fido()?.pointee else {
      throw EnclaveError(
        .unavailable, "Security keys need libfido2 1.9 or later, which is not installed.",
        hint: "On Debian: sudo apt install libfido2-1.")
    }
    var (list, count) = (fido.dev_info_new(mostTokens), 0)
    defer { fido.dev_info_free(&list, mostTokens) }
    if list != nil { _ = fido.dev_info_manifest(list, mostTokens, &count) }
    let opened = (0..<count).map { index in
      Result { try Token(fido, path: fido.dev_info_path(fido.dev_info_ptr(list, index))) }
    }
    let tokens = opened.compactMap { try? $0.get() }
    guard tokens.isEmpty else { return tokens }
    _ = try opened.first?.get()
    throw EnclaveError(
      .unavailable, "No security key is plugged in, or this user may not open it.",
      hint: "Plug it in. Away from the machine's own screen, you need access to its /dev/hidraw device.")
  }

  private init(_ fido: EnclaveFIDO, path: FIDOText?) throws {
    self.fido = fido
    device = fido.dev_new()
    guard device != nil else { throw EnclaveError.shortOfMemory() }
    try check(fido.dev_set_timeout(device, Self.millisecondsToAnswer))
    let status = fido.dev_open(device, path)
    guard status == 0 else { throw fault(status) }
  }

  deinit {
    if device != nil { _ = fido.dev_close(device) }
    fido.dev_free(&device)
  }

  package var hasPIN: Bool { fido.dev_has_pin(device) }

  /// It takes no touch, and no try at the PIN.
  package func holds(_ credential: [UInt8], of relyingParty: String) throws -> Bool {
    try withRequest(to: relyingParty, hash: randomBytes(count: 32), credential: credential) { request in
      try check(fido.assert_set_up(request, FIDO_OPT_FALSE))
      let status = fido.dev_get_assert(device, request, nil)
      if Status.noCredentials.contains(status) { return false }
      if status != Status.wantsTouch { try check(status) }
      return true
    }
  }

  /// Makes a credential with hmac-secret, which takes no room on the token, and returns its ID. It takes a touch.
  package func makeCredential(for relyingParty: String, pin: SecretBytes?) throws -> [UInt8] {
    var request = fido.cred_new()
    defer { fido.cred_free(&request) }
    guard request != nil else { throw EnclaveError.shortOfMemory() }
    try check(fido.cred_set_type(request, COSE_ES256))
    try check(fido.cred_set_clientdata_hash(request, randomBytes(count: 32), 32))
    try check(fido.cred_set_rp(request, relyingParty, nil))
    try check(fido.cred_set_user(request, randomBytes(count: 32), 32, relyingParty, nil, nil))
    try check(fido.cred_set_extensions(request, FIDO_EXT_HMAC_SECRET))
    try check(withText(of: pin) { fido.dev_make_cred(device, request, $0) })
    return Array(Self.buffer(fido.cred_id_ptr(request), fido.cred_id_len(request)))
  }

  /// It takes a touch. With no `credential`, the token uses the one that it keeps for the relying party.
  package func assertion(
    to relyingParty: String, hash: [UInt8], credential: [UInt8]?, salt: [UInt8]? = nil, pin: SecretBytes?
  )
    throws -> Assertion
  {
    try withRequest(to: relyingParty, hash: hash, credential: credential) { request in
      if let salt {
        try check(fido.assert_set_extensions(request, FIDO_EXT_HMAC_SECRET))
        try check(fido.assert_set_hmac_salt(request, salt, salt.count))
      }
      let status = try withText(of: pin) { fido.dev_get_assert(device, request, $0) }
      // A U2F token keeps no passkeys, and says so in that way.
      try check(credential == nil && Status.unsupported.contains(status) ? Status.noCredentials[0] : status)
      guard fido.assert_count(request) == 1 else {
        throw EnclaveError(
          .invalidArgument, "The security key has several passkeys for \(relyingParty).",
          hint: "Name one by its credential ID.")
      }
      // Before 1.14, libfido2 gives this only as a CBOR string, whose head is 2 bytes, or 3 from a length of 256.
      let wrapped = Self.buffer(fido.assert_authdata_ptr(request, 0), fido.assert_authdata_len(request, 0))
      return Assertion(
        credential: credential ?? Array(Self.buffer(fido.assert_id_ptr(request, 0), fido.assert_id_len(request, 0))),
        authenticatorData: Array(wrapped.dropFirst(wrapped.count < 258 ? 2 : 3)),
        signature: Array(Self.buffer(fido.assert_sig_ptr(request, 0), fido.assert_sig_len(request, 0))),
        isVerified: fido.assert_flags(request, 0) & 4 != 0,
        secret: SecretBytes(
          Self.buffer(fido.assert_hmac_secret_ptr(request, 0), fido.assert_hmac_secret_len(request, 0))))
    }
  }

  private func withRequest<Value>(
    to relyingParty: String, hash: [UInt8], credential: [UInt8]?, _ body: (FIDOAssertion?) throws -> Value
  ) throws -> Value {
    var request = fido.assert_new()
    defer { fido.assert_free(&request) }
    guard request != nil else { throw EnclaveError.shortOfMemory() }
    try check(fido.assert_set_rp(request, relyingParty))
    try check(fido.assert_set_clientdata_hash(request, hash, hash.count))
    if let credential { try check(fido.assert_allow_cred(request, credential, credential.count)) }
    return try body(request)
  }

  /// What can be no PIN is not sent, since a wrong one costs a try.
  private func withText(of pin: SecretBytes?, _ body: (FIDOText?) -> Int32) throws -> Int32 {
    guard let pin = pin?.normalizedToNFC() else { return body(nil) }
    guard (4...63).contains(pin.count), pin.withUnsafeBytes({ !$0.contains(0) }) else {
      throw EnclaveError(.authenticationFailed, "That is not a security key's PIN, which has 4 to 63 bytes.")
    }
    return (pin + SecretBytes([0])).withUnsafeBytes { body($0.baseAddress?.assumingMemoryBound(to: CChar.self)) }
  }

  private static func buffer(_ start: FIDOBytes?, _ count: Int) -> UnsafeRawBufferPointer {
    UnsafeRawBufferPointer(start: start, count: start == nil ? 0 : count)
  }

  private func check(_ status: Int32) throws {
    switch status {
    case 0: return
    case _ where Status.noCredentials.contains(status):
      throw EnclaveError(
        .notFound, "The security key keeps no such passkey.", hint: "Plug in the right one, or name its credential ID.")
    case _ where Status.unsupported.contains(status): throw Self.lacksSecrets
    case _ where Status.notTouched.contains(status):
      if status == Status.noAnswer { _ = fido.dev_cancel(device) }
      throw EnclaveError(
        .authenticationCancelled, "The security key was not touched in time, or was pulled out.",
        hint: "Try again, and touch it when it blinks.")
    case Status.mustChangePIN:
      throw EnclaveError(
        .policyNotMet, "The security key wants its PIN changed first.", hint: "`fido2-token -C` does that.")
    case Status.wrongPIN:
      var tries: Int32 = 0
      let left = fido.dev_get_retry_count(device, &tries) == 0 ? " Tries left: \(tries)." : ""
      throw EnclaveError(.authenticationFailed, "The security key's PIN is wrong.\(left)")
    case Status.blockedUntilReplugged:
      throw EnclaveError(
        .lockedOut, "The security key has had three wrong PINs.", hint: "Unplug it, and plug it in again.")
    case Status.blocked:
      throw EnclaveError(
        .lockedOut, "The security key takes no more PINs.", hint: "Only a reset frees it, and that destroys its keys.")
    case Status.needsPIN:
      throw EnclaveError(
        .policyNotMet, "The security key is set to demand its PIN for everything.",
        hint: "A PIN changes the secret that it gives. Turn its always-verify setting off for now.")
    default: throw fault(status)
    }
  }

  package static let lacksSecrets: EnclaveError = EnclaveError(
    .unavailable, "The security key lacks FIDO2's hmac-secret or ES256.", hint: "Use a newer one.")

  private func fault(_ status: Int32) -> EnclaveError {
    let name = fido.strerr(status).map { String(cString: $0) } ?? String(status)
    return EnclaveError(
      .unavailable, "The security key failed with \(name).",
      hint: "Close other programs that use it, and plug it in again.")
  }
}
