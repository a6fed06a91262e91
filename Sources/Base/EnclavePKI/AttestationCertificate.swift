internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCrypto

/// A certificate as Web Authentication sees it (Level 3, 8.2.1 and 8.3.1). It is parsed, and not yet trusted.
package struct AttestationCertificate {
  package enum Family { case ecdsa, edDSA, rsa }

  /// Whether it is of version 3, and no authority's.
  package let isEndEntity: Bool
  /// Whether its subject is as the packed format demands.
  package let namesVendor: Bool
  /// Whether its names and uses are as the tpm format demands.
  package let isForTPM: Bool
  private let der: [UInt8]

  package init(_ certificate: Certificate) {
    der = certificate.der
    let reading = der.withUnsafeBytes { enclave_attestation_read(EnclaveBytes($0)) }
    (isEndEntity, namesVendor, isForTPM) = (reading.is_end_entity, reading.names_vendor, reading.is_for_tpm)
  }

  /// Whether it names that AAGUID, or none.
  package func allows(model: [UInt8]) -> Bool {
    der.withUnsafeBytes { der in
      model.withUnsafeBytes { enclave_attestation_allows(EnclaveBytes(der), EnclaveBytes($0)) }
    }
  }

  package func signed(_ message: [UInt8], as signature: [UInt8], family: Family, hash: HashAlgorithm) -> Bool {
    let family: EnclaveFamily = family == .ecdsa ? .ECDSA : family == .rsa ? .RSA : .edDSA
    return der.withUnsafeBytes { der in
      message.withUnsafeBytes { message in
        signature.withUnsafeBytes {
          enclave_attestation_verify(
            EnclaveBytes(der), family, hash.description, EnclaveBytes(message), EnclaveBytes($0))
        }
      }
    }
  }
}
