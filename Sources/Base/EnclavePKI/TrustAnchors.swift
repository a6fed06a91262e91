internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// Certificates that are trusted as they stand. The system's own are never consulted.
package final class TrustAnchors: @unchecked Sendable {
  package enum Verdict {
    case trusted
    case outOfDate(String)
    case untrusted(String)
  }

  // Written only while it is being made, and libcrypto locks it for lookups.
  private let store: OpaquePointer

  package init(_ certificates: [Certificate]) throws {
    guard let store = enclave_roots_new() else { throw EnclaveError.libcrypto("keep certificates") }
    self.store = store
    for certificate in certificates {
      try require(certificate.der.withUnsafeBytes { enclave_roots_add(store, EnclaveBytes($0)) }, to: "keep a root")
    }
  }

  deinit { enclave_roots_free(store) }

  package func verify(_ leaf: Certificate, through intermediates: [Certificate], at time: Date) -> Verdict {
    var problem: UnsafePointer<CChar>?
    let outcome = (leaf.der + intermediates.flatMap(\.der)).withUnsafeBytes {
      enclave_roots_verify(store, EnclaveBytes($0), time.seconds, &problem)
    }
    let words = problem.map { String(cString: $0) } ?? "unknown"
    switch outcome {
    case .trusted: return .trusted
    case .outOfDate: return .outOfDate(words)
    case .untrusted: return .untrusted(words)
    }
  }
}
