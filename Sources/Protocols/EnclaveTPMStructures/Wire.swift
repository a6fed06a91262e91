package import CEnclaveMU
import EnclaveCrypto

/// The one place that calls libtss2-mu's marshallers.
package enum Wire {
  package typealias Marshal<Value> = (Value, UnsafeMutablePointer<UInt8>?, Int, UnsafeMutablePointer<Int>?) -> TSS2_RC
  package typealias Unmarshal<Value> = (
    UnsafePointer<UInt8>?, Int, UnsafeMutablePointer<Int>?, UnsafeMutablePointer<Value>?
  ) -> TSS2_RC

  package static func encode<Value>(_ value: Value, _ marshal: Marshal<UnsafePointer<Value>?>) throws -> [UInt8] {
    // No structure is longer on the wire than in memory.
    try withUnsafePointer(to: value) { try encode($0, capacity: MemoryLayout<Value>.size, marshal) }
  }

  package static func encode(_ number: UInt32) throws -> [UInt8] {
    try encode(number, capacity: 4, Tss2_MU_UINT32_Marshal)
  }

  package static func encode(_ number: UInt16) throws -> [UInt8] {
    try encode(number, capacity: 2, Tss2_MU_UINT16_Marshal)
  }

  /// Reads a structure that must fill `bytes` exactly. `empty` is its zeroed value.
  package static func decode<Value>(_ bytes: [UInt8], as empty: Value, _ unmarshal: Unmarshal<Value>) throws -> Value {
    TSSLog.silence()
    var (value, offset) = (empty, 0)
    guard unmarshal(bytes, bytes.count, &offset, &value) == 0, offset == bytes.count else {
      throw EnclaveError(.malformedInput, "A TPM structure in it is malformed.")
    }
    return value
  }

  private static func encode<Value>(_ value: Value, capacity: Int, _ marshal: Marshal<Value>) throws -> [UInt8] {
    TSSLog.silence()
    return try [UInt8](unsafeUninitializedCapacity: capacity) { buffer, length in
      var written = 0
      guard marshal(value, buffer.baseAddress, capacity, &written) == 0 else {
        throw EnclaveError(.malformedInput, "A TPM structure holds a value that cannot be encoded.")
      }
      length = written
    }
  }
}

extension TPMS_ECC_POINT {
  package init(_ key: P256PublicKey) throws {
    self.init(x: try TPM2B_ECC_PARAMETER(key.x), y: try TPM2B_ECC_PARAMETER(key.y))
  }
}

extension TPMT_SIG_SCHEME {
  package static func ecdsa(hash: UInt16) -> TPMT_SIG_SCHEME {
    var scheme = TPMT_SIG_SCHEME()
    scheme.scheme = TPM2_ALG_ECDSA
    scheme.details.ecdsa.hashAlg = hash
    return scheme
  }
}

extension TPMT_TK_HASHCHECK {
  /// For a digest that the TPM did not compute.
  package static var null: TPMT_TK_HASHCHECK {
    TPMT_TK_HASHCHECK(tag: TPM2_ST_HASHCHECK, hierarchy: TPM2_RH_NULL, digest: TPM2B_DIGEST())
  }
}

extension HashAlgorithm {
  package init?(tpmIdentifier: UInt16) {
    switch tpmIdentifier {
    case TPM2_ALG_SHA1: self = .sha1
    case TPM2_ALG_SHA256: self = .sha256
    case TPM2_ALG_SHA384: self = .sha384
    case TPM2_ALG_SHA512: self = .sha512
    default: return nil
    }
  }
}
