internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

/// An object, index or hierarchy, as one connection knows it.
package struct Handle: Sendable {
  let reference: UInt32

  static let owner: Handle = Handle(reference: ESYS_TR_RH_OWNER)
}

/// An authorization session. It is never bound.
package struct Session: Sendable {
  let reference: UInt32
  let isSalted: Bool

  /// Authorizes one command. With `isLastUse` the TPM ends the session itself, which saves a command.
  package func authorization(proving authValue: SecretBytes = .empty, isLastUse: Bool = false) -> Authorization {
    Authorization(session: self, authValue: authValue, isLastUse: isLastUse)
  }
}

/// How one command is authorized.
package struct Authorization: Sendable {
  let session: Session
  fileprivate let authValue: SecretBytes
  fileprivate let isLastUse: Bool

  /// The empty password, in no session: for commands that neither prove nor carry a secret.
  package static let empty: Authorization = Session(reference: ESYS_TR_PASSWORD, isSalted: false).authorization()

  var isSalted: Bool { session.isSalted }
}

/// Which way a command's first parameter is encrypted: TPMA_SESSION's `decrypt` and `encrypt`.
struct Encryption: OptionSet {
  let rawValue: UInt8

  static let command: Encryption = Encryption(rawValue: 0x20)
  static let response: Encryption = Encryption(rawValue: 0x40)
}

extension TPM {
  /// Starts an HMAC session whose key only the holder of `saltKey`'s private half can learn.
  package func startSession(saltedTo saltKey: Handle) throws -> Session {
    try startSession(type: TPM2_SE_HMAC, saltKey: saltKey)
  }

  package func flush(_ session: Session) throws { try call("end a session") { try $0.flush(session.reference) } }

  /// Frees the slot of an authorization that is not needed any more.
  package func end(_ authorization: Authorization) throws {
    if authorization.isSalted { try flush(authorization.session) }
  }

  func startSession(type: UInt8, saltKey: Handle) throws -> Session {
    do {
      return try requestSession(type: type, saltKey: saltKey)
    } catch let error as EnclaveError where error.response == .wrongValue && error.blamesParameter {
      // Some chips answer so for a root key that Windows made (systemd's issue 28655).
      throw EnclaveError(
        .unavailable, "The TPM refuses to protect a session with its parent key.", cause: .saltRefused,
        hint: "Windows may have made that parent. A home that has no passcode yet gets a parent of its own.",
        tpmCode: error.tpmCode)
    }
  }

  private func requestSession(type: UInt8, saltKey: Handle) throws -> Session {
    try call("start a session") { esapi in
      var cipher = TPMT_SYM_DEF()
      cipher.algorithm = TPM2_ALG_AES
      cipher.keyBits.aes = 128
      cipher.mode.aes = TPM2_ALG_CFB
      var session = ESYS_TR_NONE
      try esapi.check(
        Esys_StartAuthSession(
          esapi.context, saltKey.reference, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE,
          nil, type, &cipher, TPM2_ALG_SHA256, &session))
      esapi.track(session)
      return Session(reference: session, isSalted: true)
    }
  }
}

extension ESAPI {
  /// Runs `command` with the session to pass to it. Every authorized command goes through here, so that no secret
  /// can be proved or carried outside a salted session.
  func authorized<Value>(
    _ authorization: Authorization, for entity: Handle?, encrypting encryption: Encryption = [],
    _ command: (ESYS_TR) throws -> Value
  ) throws -> Value {
    let session = authorization.session.reference
    guard authorization.isSalted || (authorization.authValue.isEmpty && encryption.isEmpty) else {
      throw EnclaveError(.internalError, "A secret was about to cross the TPM's bus outside a salted session.")
    }
    if session == ESYS_TR_PASSWORD { return try command(session) }

    // Set every time: after a failed command ESAPI leaves `encrypt` cleared.
    let continueSession: UInt8 = authorization.isLastUse ? 0 : 1
    try check(Esys_TRSess_SetAttributes(context, session, encryption.rawValue | continueSession, 0xFF))
    if let entity { try setAuthValue(authorization.authValue, of: entity) }
    defer { if let entity { try? setAuthValue(.empty, of: entity) } }
    do {
      let value = try command(session)
      if authorization.isLastUse { forget(session) }
      return value
    } catch let refusal as Failure where refusal.isWrongAuthValue {
      // If the question itself fails, the refusal stands. A RETRY let out here would send the secret again.
      do { try requireIntact(authorization.session, wasSecretSent: true) } catch is Failure {}
      throw refusal
    }
  }

  /// Runs a command whose first parameter is a new authValue. `cover` encrypts it, as the second session: ESAPI gets
  /// the key wrong in a policy session, and the TPM then sets garbage with no error.
  func sending(
    _ authValue: SecretBytes, under cover: Session, _ authorization: Authorization, for entity: Handle,
    _ command: (UnsafePointer<TPM2B_AUTH>, _ first: ESYS_TR, _ second: ESYS_TR) throws -> Void
  ) throws {
    defer { try? setAuthValue(.empty, of: entity) }
    try authorized(authorization, for: entity) { first in
      try authorized(cover.authorization(), for: nil, encrypting: .command) { second in
        try withWiped(TPM2B_AUTH()) { auth in
          try auth.assign(authValue)
          try command(&auth, first, second)
        }
      }
    }
  }

  // ESAPI copies the whole structure, so setting an empty value also wipes its copy of the last one.
  func setAuthValue(_ authValue: SecretBytes, of entity: Handle) throws {
    try withWiped(TPM2B_AUTH()) { auth in
      try auth.assign(authValue)
      try check(Esys_TR_SetAuth(context, entity.reference, &auth))
    }
  }
}
