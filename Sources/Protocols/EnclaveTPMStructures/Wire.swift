package import CEnclaveMU
import EnclaveCrypto
import FoundationEssentials
import Glibc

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

  /// The value is read in place, so that no copy of it is left behind.
  static func encodeSecret<Value>(_ value: inout Value, _ marshal: Marshal<UnsafePointer<Value>?>) throws -> SecretBytes
  {
    var bytes = try withUnsafePointer(to: &value) { try encode($0, capacity: MemoryLayout<Value>.size, marshal) }
    defer { bytes.withUnsafeMutableBytes(SecretBytes.wipe) }
    return SecretBytes(bytes)
  }

  package static func encode(_ number: UInt32) throws -> [UInt8] {
    try encode(number, capacity: 4, Tss2_MU_UINT32_Marshal)
  }

  package static func encode(_ number: UInt16) throws -> [UInt8] {
    try encode(number, capacity: 2, Tss2_MU_UINT16_Marshal)
  }

  /// Reads a structure that must fill `bytes` exactly, unless it `mayBePadded`. `empty` is its zeroed value.
  package static func decode<Value>(
    _ bytes: [UInt8], as empty: Value, mayBePadded: Bool = false, _ unmarshal: Unmarshal<Value>
  ) throws -> Value {
    TSSLog.silence()
    var (value, offset) = (empty, 0)
    guard unmarshal(bytes, bytes.count, &offset, &value) == 0, mayBePadded || offset == bytes.count else {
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

/// A TPM2B structure: a 16-bit size, then a fixed array, which Swift imports as a tuple.
package protocol SizedBuffer {
  init()
  var size: UInt16 { get set }
}

extension SizedBuffer {
  package init(_ content: some ContiguousBytes) throws {
    self.init()
    try assign(content)
  }

  /// Fills the buffer in place, so that a secret leaves no copy behind.
  package mutating func assign(_ content: some ContiguousBytes) throws {
    try content.withUnsafeBytes { content in
      guard content.count <= MemoryLayout<Self>.size - 2, let length = UInt16(exactly: content.count) else {
        throw EnclaveError(.malformedInput, "A value of \(content.count) bytes is too long for the TPM.")
      }
      size = length
      withUnsafeMutableBytes(of: &self) { UnsafeMutableRawBufferPointer(rebasing: $0[2...]).copyMemory(from: content) }
    }
  }

  package var content: [UInt8] { withUnsafeBytes(of: self) { Array($0.dropFirst(2).prefix(Int(size))) } }
}

extension TPM2B_DIGEST: SizedBuffer {}
extension TPM2B_NAME: SizedBuffer {}
extension TPM2B_ECC_PARAMETER: SizedBuffer {}
extension TPM2B_PUBLIC_KEY_RSA: SizedBuffer {}
extension TPM2B_PRIVATE: SizedBuffer {}
extension TPM2B_MAX_NV_BUFFER: SizedBuffer {}
extension TPM2B_DATA: SizedBuffer {}
extension TPM2B_ATTEST: SizedBuffer {}
extension TPM2B_ID_OBJECT: SizedBuffer {}
extension TPM2B_ENCRYPTED_SECRET: SizedBuffer {}

/// tss2 logs to standard error, buffers included, unless a variable is set before its first call.
package enum TSSLog {
  // The value is `Environment.quietTSSLog`, which children do not inherit. A C constructor cannot do this: a statically
  // linked Swift runtime finds the program's arguments from where the environment first lay.
  private static let silenced: Int32 = setenv("TSS2_LOG", "all+none,enclave+none", 0)

  package static func silence() { _ = silenced }
}
