internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

// What firmware does to a TPM. These serve the simulator and tests.
extension TPM {
  package func shutdown(keepingState: Bool) throws {
    try call("shut down") {
      let kind = keepingState ? TPM2_SU_STATE : TPM2_SU_CLEAR
      try $0.check(Esys_Shutdown($0.context, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, kind))
    }
  }

  package func startup(keepingState: Bool) throws {
    try call("start up") { try $0.check(Esys_Startup($0.context, keepingState ? TPM2_SU_STATE : TPM2_SU_CLEAR)) }
  }

  /// Destroys every key, through the platform hierarchy, which firmware closes on a real machine.
  package func clear() throws {
    try call("clear itself") {
      try $0.check(Esys_Clear($0.context, ESYS_TR_RH_PLATFORM, ESYS_TR_PASSWORD, ESYS_TR_NONE, ESYS_TR_NONE))
    }
  }

  /// Extends a PCR of the SHA-256 bank.
  package func extendPCR(_ index: Int, digest: [UInt8]) throws {
    guard (0..<24).contains(index), digest.count == 32 else {
      throw EnclaveError(.invalidArgument, "A PCR is numbered 0 to 23, and is extended with 32 bytes.")
    }
    try call("extend PCR \(index)") { esapi in
      var values = TPML_DIGEST_VALUES()
      values.count = 1
      values.digests.0.hashAlg = TPM2_ALG_SHA256
      withUnsafeMutableBytes(of: &values.digests.0.digest) { $0.copyBytes(from: digest) }
      try esapi.check(
        Esys_PCR_Extend(
          esapi.context, ESYS_TR_PCR0 + UInt32(index), ESYS_TR_PASSWORD, ESYS_TR_NONE, ESYS_TR_NONE, &values))
    }
  }

  /// Stores a certificate of up to 1 KiB as a maker does: for anyone to read, and beyond the reach of a clear.
  package func provision(certificate: [UInt8], at handle: UInt32) throws {
    try call("store a certificate") { esapi in
      // PPWRITE, WRITEDEFINE, PPREAD, OWNERREAD, AUTHREAD, NO_DA and PLATFORMCREATE.
      let attributes: UInt32 = 0x4207_2001
      var (data, noPassword, index) = (try TPM2B_MAX_NV_BUFFER(certificate), TPM2B_AUTH(), ESYS_TR_NONE)
      var area = TPM2B_NV_PUBLIC(
        size: 0,
        nvPublic: TPMS_NV_PUBLIC(
          nvIndex: handle, nameAlg: TPM2_ALG_SHA256, attributes: attributes, authPolicy: TPM2B_DIGEST(),
          dataSize: data.size))
      let (context, platform, password, none) = (esapi.context, ESYS_TR_RH_PLATFORM, ESYS_TR_PASSWORD, ESYS_TR_NONE)
      try esapi.check(Esys_NV_DefineSpace(context, platform, password, none, none, &noPassword, &area, &index))
      try esapi.check(Esys_NV_Write(context, platform, index, password, none, none, &data, 0))
    }
  }

  /// Wraps a known private key under `parent`. The scalar crosses the bus in clear, so this is for test keys alone.
  package func importInClear(_ scalar: SecretBytes, as area: PublicArea, under parent: Handle) throws -> KeyBlob {
    var sensitive = TPM2B_SENSITIVE()
    sensitive.sensitiveArea.sensitiveType = TPM2_ALG_ECC
    try sensitive.sensitiveArea.sensitive.ecc.assign(scalar)
    let blob = try KeyBlob(
      publicArea: area, privateFields: TPM2B_PRIVATE(Wire.encode(sensitive, Tss2_MU_TPM2B_SENSITIVE_Marshal)))
    return try self.import(Duplicate(blob: blob, seed: [0, 0]), under: parent, .empty)
  }
}
