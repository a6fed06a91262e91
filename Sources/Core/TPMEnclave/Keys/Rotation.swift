import EnclaveCoding
import EnclavePKI
import EnclaveSystem
import EnclaveTPMStructures
import FoundationEssentials

extension KeyStore {
  /// Makes a new key with the same rules and password, and stores it under the name. The earlier ones go on decrypting
  /// until they are retired, up to 64 of them. PCRs are bound to what they hold now.
  @discardableResult
  public func rotate(_ name: String, context: AuthenticationContext? = nil) async throws -> EnclaveKey {
    try await BlockingPool.run { try blocking.rotate(name, context: context) }
  }

  /// Deletes one of a key's earlier keys, or with no `thumbprint` all of them. What was encrypted to them is lost for
  /// good, unless there is a copy of the key's file. This needs no TPM.
  ///
  /// - Returns: Those that were retired.
  @discardableResult
  public func retire(_ name: String, thumbprint: String? = nil) throws -> [P256PublicKey] {
    try retire(name) { try $0.earlierPublicKeys(matching: thumbprint) }
  }

  /// Retires, in one write, the earlier keys that `choose` gives.
  @discardableResult
  package func retire(_ name: String, choose: (EnclaveKey) throws -> [P256PublicKey]) throws -> [P256PublicKey] {
    try changing(name) { key in
      let retired = try choose(key)
      return (try key.file.with(earlier: key.file.earlier.filter { !retired.contains($0.publicKey) }), retired)
    }
  }

  /// One at a time, so that no change undoes another.
  fileprivate func changing<Value>(_ name: String, _ change: (EnclaveKey) throws -> (KeyFile, Value)) throws -> Value {
    try whileLocked(name) {
      let key = try load(name)
      let (file, value) = try change(key)
      if file.encoded != key.file.encoded {
        try Files.write(file.encoded, to: path(of: name), mode: 0o600, replacing: true)
      }
      return value
    }
  }
}

extension KeyStore.Blocking {
  /// Makes a new key with the same rules and password, and keeps the earlier ones for decrypting.
  @discardableResult
  public func rotate(_ name: String, context: AuthenticationContext? = nil) throws -> EnclaveKey {
    try store.enclave.requireOwnHome()
    let old = try store.load(name)
    guard !old.isImported, !old.file.hasForeignPassword else {
      throw EnclaveError(
        .invalidArgument,
        "Cannot rotate \(old.label), which \(old.isImported ? "was imported" : "has another tool's password").",
        hint: "Make or import its successor under another name.")
    }
    guard !old.usesEarlierPasscode else {
      throw EnclaveError(
        .invalidArgument, "Cannot rotate \(old.label), whose passcode is not this home's.",
        hint: "Rotate it in the home that made it, or make its successor under another name.")
    }
    let new = try AuthenticationContext.askingOnce(context) { context in
      // A message does not say which key it is for, so all of them need the one password. Only using the key proves it.
      if old.needsPassword { try store.enclave.tryOut(old, context: context) }
      return try store.enclave.makeKey(
        named: name, accessControl: old.accessControl, usage: old.usage, passwordOf: old, context: context)
    }
    guard try new.parent.area == old.file.parent.area || old.isInThisTPM(context: context) else {
      throw EnclaveError(
        .wrongTPM, "Cannot rotate \(old.label): it belongs to another TPM, or a cleared one.", cause: .otherTPM,
        hint: "After a clear, delete it and make it again.")
    }
    return try store.changing(name) { present in
      guard present.generations.contains(where: { $0.publicKey == old.publicKey }) else {
        throw EnclaveError(.conflict, "The key \"\(name)\" was replaced meanwhile, and was left as it is now.")
      }
      guard present.file.earlier.count < KeyFile.mostEarlierKeys else {
        throw EnclaveError(
          .inputTooLarge, "The key has the limit of \(KeyFile.mostEarlierKeys) earlier keys.", hint: "Retire some.")
      }
      let file = try new.with(earlier: [present.file.with(earlier: [])] + present.file.earlier)
      return (file, EnclaveKey(file: file, name: name, enclave: store.enclave))
    }
  }
}

extension EnclaveKey {
  /// The keys that this one was rotated from and that are not retired, newest first.
  public var earlierPublicKeys: [P256PublicKey] { file.earlier.map(\.publicKey) }

  /// This key and its earlier ones as a JWK Set, each with the `kid` that its tokens have.
  public var jwkSetRepresentation: String { P256PublicKey.jwkSet(of: [publicKey] + earlierPublicKeys) }

  /// With no `thumbprint`, all of them.
  package func earlierPublicKeys(matching thumbprint: String?) throws -> [P256PublicKey] {
    guard let thumbprint else { return earlierPublicKeys }
    guard let key = earlierPublicKeys.first(where: { $0.thumbprint == thumbprint }) else {
      throw EnclaveError(
        .notFound, "That is the thumbprint of no earlier key of \(label).", hint: "The present key cannot be retired.")
    }
    return [key]
  }

  /// This key, then its earlier ones.
  package var generations: [EnclaveKey] {
    [self]
      + file.earlier.map { earlier in
        var key = EnclaveKey(file: earlier, name: name, enclave: enclave, owner: "an earlier key of \(label)")
        key.passwordOwner = blob.publicArea.name
        return key
      }
  }

  /// Without its earlier keys.
  package func alone() throws -> EnclaveKey {
    file.earlier.isEmpty ? self : EnclaveKey(file: try file.with(earlier: []), name: name, enclave: enclave)
  }

  /// Runs `open` with each generation, until one does not find the message forged.
  func decrypting<Value>(context: AuthenticationContext?, _ open: (EnclaveKey, AuthenticationContext?) throws -> Value)
    throws -> Value
  {
    guard !file.earlier.isEmpty else { return try open(self, context) }
    return try AuthenticationContext.askingOnce(context) { context in
      var (mismatch, obstacle): (EnclaveError?, EnclaveError?)
      for key in generations {
        do {
          return try open(key, context)
        } catch let error as EnclaveError where error.code == .verificationFailed {
          mismatch = error
        } catch let error as EnclaveError where [.policyNotMet, .wrongTPM].contains(error.code) {
          // The message may be for this one, so it must not pass for forged.
          obstacle = obstacle ?? error
        }
      }
      throw obstacle ?? mismatch ?? EnclaveError(.internalError, "No key was tried.")
    }
  }

  fileprivate func isInThisTPM(context: AuthenticationContext?) throws -> Bool {
    do {
      try checkUsable(context: context)
      return true
    } catch let error as EnclaveError where [.policyNotMet, .wrongTPM].contains(error.code) {
      return error.code != .wrongTPM
    }
  }
}
