internal import CEnclaveCrypto
internal import CEnclavePKI
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials

/// An X.509 revocation list that has been parsed, and not yet trusted. libcrypto locks it for lookups.
package final class RevocationList: @unchecked Sendable {
  let handle: OpaquePointer

  /// Those of a file that a user saved, in PEM or DER. None may be damaged, since it may be the one that matters.
  package static func all(in input: Data, describedAs subject: String) throws -> [RevocationList] {
    let damaged = EnclaveError(
      .malformedInput, "There is no revocation list in \(subject), or one is damaged.",
      hint: "Fetch it again from its maker. Give each in a file of its own, or join those that are in PEM.")
    if let list = RevocationList(der: Array(input)) { return [list] }
    // DER has this tag and text has not. What is joined to PEM would be passed over.
    guard !input.contains(0x06), let blocks = try? PEMBlock.all(in: input) else { throw damaged }
    let lists = blocks.filter { $0.label == "X509 CRL" }.map { RevocationList(der: $0.bytes) }
    guard !lists.isEmpty, !lists.contains(where: { $0 == nil }) else { throw damaged }
    return lists.compactMap { $0 }
  }

  private init?(der: [UInt8]) {
    guard let handle = der.withUnsafeBytes({ enclave_list_new(EnclaveBytes($0)) }) else { return nil }
    self.handle = handle
  }

  deinit { enclave_list_free(handle) }

  /// Whether it is a full list, in the name of that certificate's issuer.
  package func covers(_ certificate: Certificate) -> Bool {
    certificate.der.withUnsafeBytes { enclave_list_covers(handle, EnclaveBytes($0)) }
  }
}
