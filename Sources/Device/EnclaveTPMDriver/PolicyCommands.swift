internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

extension TPM {
  /// Starts a policy session. It is salted even where it proves nothing, so that nobody else can spend it.
  package func startPolicySession(saltedTo saltKey: Handle) throws -> Session {
    try startSession(type: TPM2_SE_POLICY, saltKey: saltKey)
  }

  /// Makes sure that a new policy session is ours, before anything is proved into it.
  ///
  /// The answer that starts a session is not authenticated, so a device on the bus could give us the handle and nonce of
  /// a session of its own. An answer under the session's key carries a nonce that only our session has, and each proof
  /// is bound to that nonce. It changes no digest, but must come first, since any use starts a policy afresh.
  package func authenticate(_ policy: Session) throws {
    try call("check a session") { try $0.requireIntact(policy) }
  }

  /// The first half of `PolicyStep.prove`, and the only one that can meet a wrong secret.
  package func assertSecret(of area: NVArea, _ authorization: Authorization, in policy: Session) throws {
    try call("check a secret") { esapi in
      var nonce = try TPM2B_NONCE(esapi.nonce(of: policy))
      try esapi.withIndex(area) { index in
        try esapi.authorized(authorization, for: index) { session in
          try esapi.check(
            Esys_PolicySecret_Async(
              esapi.context, index.reference, policy.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, &nonce, nil, nil, 0
            ))
          try esapi.finishNotingResends { Esys_PolicySecret_Finish(esapi.context, nil, nil) }
        }
      }
    }
  }

  /// Whether `assertSecret` may have met RETRY since this was last asked. TPMs that follow the reference implementation
  /// answer so to the first counted authorization after a start-up. Behind the kernel, that cannot be ruled out.
  package func takeSignOfReboot() throws -> Bool {
    try call("check a secret") { esapi in
      defer { esapi.mayHaveResent = false }
      return esapi.mayHaveResent
    }
  }

  /// The second half of `PolicyStep.prove`.
  package func assertWritten(_ area: NVArea, _ authorization: Authorization, in policy: Session) throws {
    try call("check an index") { esapi in
      var operand = try TPM2B_OPERAND(PolicyStep.nvOperand)
      try esapi.withIndex(area) { index in
        try esapi.authorized(authorization, for: index) { session in
          try esapi.check(
            Esys_PolicyNV(
              esapi.context, index.reference, index.reference, policy.reference, session, ESYS_TR_NONE, ESYS_TR_NONE,
              &operand, 0, PolicyStep.nvOperation))
        }
      }
    }
  }

  /// The session's nonceTPM, which an approval must cover. It costs no TPM command.
  package func nonce(of policy: Session) throws -> [UInt8] {
    let nonce = try call("start a session") { try $0.nonce(of: policy) }
    guard nonce.count == 32 else { throw Self.impossibleAnswer }
    return nonce
  }

  /// Asserts `PolicyStep.signed`, with a signature over `approval`.
  package func assertSigned(_ approval: Approval, by key: PublicArea, _ signature: P256Signature, in policy: Session)
    throws
  {
    let signer = try loadExternal(key)
    try call("check an approval") { esapi in
      var (nonce, reference) = (try TPM2B_NONCE(approval.nonce), try TPM2B_NONCE(approval.reference))
      var (command, signed) = (try TPM2B_DIGEST(approval.commandDigest), try TPMT_SIGNATURE(signature))
      try esapi.check(
        Esys_PolicySigned(
          esapi.context, signer.reference, policy.reference, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, &nonce, &command,
          &reference, 0, &signed, nil, nil))
    }
    try flush(signer)
  }

  /// Asserts `PolicyStep.authorize`, in a session whose digest is `approved`. An ECDSA signature is DER.
  package func assertAuthorized(_ approved: [UInt8], by key: PublicArea, signature: [UInt8], in policy: Session) throws
  {
    // The null hierarchy's tickets prove nothing. The owner's needs no password for this.
    let signer = try loadExternal(key, hierarchy: ESYS_TR_RH_OWNER)
    let ticket = try call("check a boot's signature") { esapi in
      var digest = try TPM2B_DIGEST(HashAlgorithm.sha256.hash(approved))
      var signed =
        key.isP256
        ? try TPMT_SIGNATURE(P256Signature(derRepresentation: signature)) : try TPMT_SIGNATURE(rsa: signature)
      return try esapi.receive {
        Esys_VerifySignature(
          esapi.context, signer.reference, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, &digest, &signed, &$0)
      } read: { (output: inout TPMT_TK_VERIFIED) in
        output
      }
    }
    try flush(signer)
    try call("check a boot's signature") { esapi in
      var (approved, reference) = (try TPM2B_DIGEST(approved), TPM2B_NONCE())
      var (name, ticket) = (try TPM2B_NAME(key.name), ticket)
      try esapi.check(
        Esys_PolicyAuthorize(
          esapi.context, policy.reference, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, &approved, &reference, &name,
          &ticket))
    }
  }

  /// Throws unless the TPM can check that key's signatures.
  package func tryLoading(_ key: PublicArea) throws { try flush(loadExternal(key, hierarchy: ESYS_TR_RH_OWNER)) }

  /// Asserts a step that takes no secret and no signature.
  package func assert(_ step: PolicyStep, in policy: Session) throws {
    try call("check a policy") { esapi in
      let (context, session, none) = (esapi.context, policy.reference, ESYS_TR_NONE)
      switch step {
      case .authValue: try esapi.check(Esys_PolicyAuthValue(context, session, none, none, none))
      case .command(let code):
        try esapi.check(Esys_PolicyCommandCode(context, session, none, none, none, code.rawValue))
      case .unwritten: try esapi.check(Esys_PolicyNvWritten(context, session, none, none, none, 0))
      case .pcrs(let values):
        var (digest, selection) = (try TPM2B_DIGEST(values.digest()), PCRValues.selection(of: values.indices))
        try esapi.check(Esys_PolicyPCR(context, session, none, none, none, &digest, &selection))
      case .authorizeNV(let area):
        try esapi.withIndex(area) {
          try esapi.check(
            Esys_PolicyAuthorizeNV(context, $0.reference, $0.reference, session, ESYS_TR_PASSWORD, none, none))
        }
      case .or(let branches):
        var list = TPML_DIGEST()
        let digests = try branches.map { try TPM2B_DIGEST($0) }
        withUnsafeMutableBytes(of: &list.digests) { $0.copyBytes(from: digests.prefix(8).withUnsafeBytes(Array.init)) }
        list.count = UInt32(clamping: digests.count)
        try esapi.check(Esys_PolicyOR(context, session, none, none, none, &list))
      case .prove, .signed, .authorize: throw EnclaveError(.internalError, "A policy step was left without its proof.")
      }
    }
  }

  /// The SHA-256 bank's values, leaving out any PCR that the bank lacks.
  package func readPCRs(_ indices: [Int]) throws -> PCRValues {
    var values: [Int: [UInt8]] = [:]
    for index in indices {
      values[index] = try inquire("read PCR \(index)") { esapi in
        var selection = PCRValues.selection(of: [index])
        return try esapi.receive {
          Esys_PCR_Read(esapi.context, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, &selection, nil, nil, &$0)
        } read: { (output: inout TPML_DIGEST) in
          output.count == 1 ? output.digests.0.content : nil
        }
      }
    }
    return try PCRValues(values)
  }

  private func loadExternal(_ key: PublicArea, hierarchy: ESYS_TR = ESYS_TR_RH_NULL) throws -> Handle {
    try call("load a public key") { esapi in
      var (area, object) = (TPM2B_PUBLIC(size: 0, publicArea: key.fields), ESYS_TR_NONE)
      try esapi.check(
        Esys_LoadExternal(esapi.context, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, nil, &area, hierarchy, &object)
      )
      esapi.track(object)
      return Handle(reference: object)
    }
  }
}

extension TPMT_SIGNATURE {
  fileprivate init(_ ecdsa: P256Signature) throws {
    self.init()
    sigAlg = TPM2_ALG_ECDSA
    signature.ecdsa.hash = TPM2_ALG_SHA256
    try signature.ecdsa.signatureR.assign(ecdsa.rawRepresentation.prefix(32))
    try signature.ecdsa.signatureS.assign(ecdsa.rawRepresentation.suffix(32))
  }

  fileprivate init(rsa bytes: [UInt8]) throws {
    self.init()
    sigAlg = TPM2_ALG_RSASSA
    signature.rsassa.hash = TPM2_ALG_SHA256
    try signature.rsassa.sig.assign(bytes)
  }
}

extension ESAPI {
  fileprivate func nonce(of session: Session) throws -> [UInt8] {
    try receive {
      Esys_TRSess_GetNonceTPM(context, session.reference, &$0)
    } read: { (output: inout TPM2B_NONCE) in
      output.content
    }
  }
}
