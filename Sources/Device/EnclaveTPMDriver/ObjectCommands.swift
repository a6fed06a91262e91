internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

extension TPM {
  /// Refers to a persistent object by its pinned public area, with no TPM command.
  package func pinnedObject(at handle: UInt32, _ area: PublicArea) throws -> Handle {
    try call("refer to a stored key") {
      Handle(reference: try $0.describe(handle, area))
    }
  }

  /// The public area of the object at `handle`, or nil if there is none, or one of a kind that we cannot name.
  package func readPublic(at handle: UInt32) throws -> PublicArea? {
    do {
      return try call("read a stored key") { esapi in
        let object = try esapi.describe(handle)
        defer { esapi.forget(object) }
        var name: UnsafeMutablePointer<TPM2B_NAME>?
        return try esapi.receive {
          Esys_ReadPublic(esapi.context, object, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, &$0, &name, nil)
        } read: { (output: inout TPM2B_PUBLIC) in
          defer { Esys_Free(name) }
          let area = try? PublicArea(output.publicArea)
          try ESAPI.require(name?.pointee, toName: area?.bytes.dropFirst(2) ?? [], with: output.publicArea.nameAlg)
          return area
        }
      }
    } catch let error as EnclaveError where error.response == .noSuchHandle {
      return nil
    }
  }

  /// Derives a primary key from the owner's seed. The same template gives the same key until the TPM is cleared.
  package func createPrimary(_ template: PublicArea, owner: Authorization) throws -> (Handle, PublicArea) {
    try createPrimary(template, in: .owner, owner)
  }

  /// Makes a key that lasts for this connection, to salt a session to where no pinned key is at hand.
  package func createSaltKey() throws -> Handle {
    try createPrimary(.storageParentTemplate(), in: Handle(reference: ESYS_TR_RH_NULL), .empty).0
  }

  /// Stores a copy of a loaded primary key at a free handle.
  package func persist(_ object: Handle, at handle: UInt32, owner: Authorization) throws {
    try call("store the parent key") { esapi in
      try esapi.authorized(owner, for: .owner) { session in
        var stored = ESYS_TR_NONE
        try esapi.check(
          Esys_EvictControl(
            esapi.context, ESYS_TR_RH_OWNER, object.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, handle, &stored))
      }
    }
  }

  /// Makes a key under `parent`. The session hides its authValue, and vouches for the public area that comes back.
  package func create(_ template: PublicArea, authValue: SecretBytes, under parent: Handle, in session: Authorization)
    throws -> KeyBlob
  {
    try call("create a key") { esapi in
      try esapi.authorized(session, for: parent, encrypting: [.command, .response]) { session in
        try withWiped(TPM2B_SENSITIVE_CREATE()) { sensitive in
          try sensitive.sensitive.userAuth.assign(authValue)
          var (template, pcrs) = (TPM2B_PUBLIC(size: 0, publicArea: template.fields), TPML_PCR_SELECTION())
          var privateArea: UnsafeMutablePointer<TPM2B_PRIVATE>?
          return try esapi.receive {
            Esys_Create(
              esapi.context, parent.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, &sensitive, &template, nil, &pcrs,
              &privateArea, &$0, nil, nil, nil)
          } read: { (output: inout TPM2B_PUBLIC) in
            defer { Esys_Free(privateArea) }
            return try KeyBlob(
              publicArea: PublicArea(output.publicArea), privateFields: privateArea?.pointee ?? TPM2B_PRIVATE())
          }
        }
      }
    }
  }

  /// Goes through ESAPI's system context and checks the Name here. `Esys_Load` sets up a whole OpenSSL context for that
  /// one hash, which is a fifth of a cold signature.
  package func load(_ key: KeyBlob, under parent: Handle) throws -> Handle {
    try call("load the key") { esapi in
      var privateArea = try key.privateFields()
      var publicArea = TPM2B_PUBLIC(size: 0, publicArea: key.publicArea.fields)
      var emptyPassword = TSS2L_SYS_AUTH_COMMAND()
      emptyPassword.count = 1
      emptyPassword.auths.0.sessionHandle = TPM2_RS_PW
      var (number, name): (UInt32, TPM2B_NAME) = (0, TPM2B_NAME())
      try esapi.check(
        Tss2_Sys_Load(
          esapi.system(), esapi.number(of: parent.reference), &emptyPassword, &privateArea, &publicArea, &number, &name,
          nil))
      guard number >> 24 == HandleKind.transient.rawValue else {
        esapi.mayHaveLeaked = true
        throw Self.impossibleAnswer
      }
      let object = try esapi.describe(number, key.publicArea)
      esapi.track(object)
      guard name.content == key.publicArea.name else { throw Self.impossibleAnswer }
      return Handle(reference: object)
    }
  }

  /// The same, under a parent that has a policy.
  package func load(_ key: KeyBlob, under parent: Handle, _ authorization: Authorization) throws -> Handle {
    try call("load the key") { esapi in
      try esapi.authorized(authorization, for: parent) { session in
        var (privateArea, object) = (try key.privateFields(), ESYS_TR_NONE)
        var publicArea = TPM2B_PUBLIC(size: 0, publicArea: key.publicArea.fields)
        try esapi.check(
          Esys_Load(
            esapi.context, parent.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, &privateArea, &publicArea, &object))
        esapi.track(object)
        return Handle(reference: object)
      }
    }
  }

  /// Turns a key that was wrapped for `parent` into one that loads under it. With no seed, it was not wrapped at all.
  package func `import`(_ key: Duplicate, under parent: Handle, _ authorization: Authorization) throws -> KeyBlob {
    try call("import a key") { esapi in
      try esapi.authorized(authorization, for: parent) { session in
        var (duplicate, seed, noCipher) = (try key.blob.privateFields(), try key.seedFields(), TPMT_SYM_DEF_OBJECT())
        var publicArea = TPM2B_PUBLIC(size: 0, publicArea: key.blob.publicArea.fields)
        noCipher.algorithm = TPM2_ALG_NULL
        return try esapi.receive {
          Esys_Import(
            esapi.context, parent.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, nil, &publicArea, &duplicate, &seed,
            &noCipher, &$0)
        } read: { (output: inout TPM2B_PRIVATE) in
          try KeyBlob(publicArea: key.blob.publicArea, privateFields: output)
        }
      }
    }
  }

  package func flush(_ object: Handle) throws { try call("unload a key") { try $0.flush(object.reference) } }

  func createPrimary(_ template: PublicArea, in hierarchy: Handle, _ authorization: Authorization) throws -> (
    Handle, PublicArea
  ) {
    // The search for primes takes a chip ten seconds, and now and then far longer.
    try call("derive a primary key", isSlow: template.fields.type == TPM2_ALG_RSA) { esapi in
      try esapi.authorized(authorization, for: hierarchy) { session in
        var (sensitive, pcrs) = (TPM2B_SENSITIVE_CREATE(), TPML_PCR_SELECTION())
        var template = TPM2B_PUBLIC(size: 0, publicArea: template.fields)
        var object = ESYS_TR_NONE
        return try esapi.receive {
          Esys_CreatePrimary(
            esapi.context, hierarchy.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, &sensitive, &template, nil, &pcrs,
            &object, &$0, nil, nil, nil)
        } read: { (output: inout TPM2B_PUBLIC) in
          esapi.track(object)
          return (Handle(reference: object), try PublicArea(output.publicArea))
        }
      }
    }
  }
}

extension TPM {
  /// Signs a 32-byte digest with ECDSA, naming `hash` as the algorithm that made it.
  package func sign(
    _ digest: [UInt8], as hash: UInt16, with key: Handle, _ authorization: Authorization, meanwhile: (() -> Void)? = nil
  ) throws -> P256Signature {
    try call("sign", meanwhile: meanwhile) { esapi in
      try esapi.authorized(authorization, for: key) { session in
        var input = try TPM2B_DIGEST(digest)
        // ECDSA reads the first 32 bytes, so a key that is fixed to a longer hash takes trailing zeros.
        input.size = UInt16(clamping: HashAlgorithm(tpmIdentifier: hash)?.digestLength ?? digest.count)
        var (scheme, noTicket) = (TPMT_SIG_SCHEME.ecdsa(hash: hash), TPMT_TK_HASHCHECK.null)
        return try esapi.receive {
          Esys_Sign(esapi.context, key.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, &input, &scheme, &noTicket, &$0)
        } read: { (output: inout TPMT_SIGNATURE) in
          try P256Signature(output)
        }
      }
    }
  }

  /// The x coordinate of the shared point, which crosses the bus encrypted.
  package func agree(with peer: P256PublicKey, using key: Handle, _ authorization: Authorization) throws -> SecretBytes
  {
    try call("compute the shared secret") { esapi in
      try esapi.authorized(authorization, for: key, encrypting: .response) { session in
        var point = TPM2B_ECC_POINT(size: 0, point: try TPMS_ECC_POINT(peer))
        return try esapi.receive {
          Esys_ECDH_ZGen(esapi.context, key.reference, session, ESYS_TR_NONE, ESYS_TR_NONE, &point, &$0)
        } read: { (output: inout TPM2B_ECC_POINT) in
          esapi.wipeLastResponse()
          let length = Int(output.point.x.size)
          guard (1...32).contains(length) else { throw Self.impossibleAnswer }
          return SecretBytes(count: 32) { padded in
            withUnsafeMutableBytes(of: &output.point.x.buffer) { x in
              UnsafeMutableRawBufferPointer(rebasing: padded.suffix(length)).copyBytes(from: x.prefix(length))
            }
          }
        }
      }
    }
  }

  package static var impossibleAnswer: EnclaveError {
    EnclaveError(
      .unavailable, "The TPM gave an answer that cannot be right, and it was discarded.",
      hint: "Try again. Another program may be using a TPM that has no resource manager.")
  }
}

extension P256Signature {
  init(_ answer: TPMT_SIGNATURE) throws {
    let (r, s) = (answer.signature.ecdsa.signatureR.content, answer.signature.ecdsa.signatureS.content)
    guard let signature = try? P256Signature(r: r, s: s) else { throw TPM.impossibleAnswer }
    self = signature
  }
}
