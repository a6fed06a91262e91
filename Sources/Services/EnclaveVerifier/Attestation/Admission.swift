// Which TPMs a registry admits: the kind of endorsement key, and those that have been revoked.

import EnclaveCoding
import EnclaveEnrollment
import EnclavePKI
import EnclaveTPMStructures
import FoundationEssentials

/// A kind of endorsement key. One TPM may have a key of each. Later releases may add more.
public struct EndorsementKind: Hashable, Sendable, CustomStringConvertible {
  /// Its name, such as `p256`.
  public let description: String

  /// RSA of 2048 bits.
  public static let rsa2048: EndorsementKind = EndorsementKind(description: "rsa2048")
  /// NIST P-256.
  public static let p256: EndorsementKind = EndorsementKind(description: "p256")
  /// RSA of 3072 bits.
  public static let rsa3072: EndorsementKind = EndorsementKind(description: "rsa3072")
  /// NIST P-384.
  public static let p384: EndorsementKind = EndorsementKind(description: "p384")

  package static let all: [EndorsementKind] = [.rsa2048, .p256, .rsa3072, .p384]

  fileprivate static func of(_ kind: Certificate.KeyKind) -> EndorsementKind {
    switch kind {
    case .rsa2048: .rsa2048
    case .rsa3072: .rsa3072
    case .p256: .p256
    case .p384: .p384
    }
  }
}

extension Verifier {
  /// Lets only one kind of endorsement key enrol, so that a TPM which is revoked cannot come back under another.
  ///
  /// It holds for every verifier of the registry. Keys that are enrolled already stay until they expire.
  ///
  /// - Parameter kind: Nil admits any again.
  /// - Returns: Whether that may let a revoked TPM back in, since there is one and other kinds were admitted before.
  @discardableResult
  public func admit(only kind: EndorsementKind?) async throws -> Bool {
    let isChanged = try await Transaction.run(on: storage) { transaction in
      switch try await transaction.read(Admission.self, Admission.name) {
      case .success(let admission)? where admission.kind == kind: return false
      case .failure(let error)? where error.code == .newerFormat: throw error
      default: try transaction.put(Admission(kind: kind, since: now()), Admission.name)
      }
      return true
    }
    guard isChanged else { return false }
    return try await !storage.records(withPrefix: RevokedEndorsement.key(""), after: "", limit: 1).isEmpty
  }
}

struct Admission: Stored {
  static let prefix: String = "admitted"
  static let name: String = "endorsement"
  static let remedy: (hint: String, cause: EnclaveError.Cause?) = ("Say again which kind the registry admits.", nil)

  /// Nil for any.
  let kind: EndorsementKind?
  let since: Date

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, text: kind?.description)
    fields.put(2, time: since)
    return fields
  }
}

extension Admission {
  init(taking fields: inout Fields) throws {
    self.init(kind: fields.takeTextIfPresent(1).map(EndorsementKind.init), since: try fields.takeTime(2))
  }
}

struct RevokedEndorsement: Stored {
  static let prefix: String = "endorsement"
  static let remedy: (hint: String, cause: EnclaveError.Cause?) = ("Leave it: it still refuses its TPM.", nil)

  let hash: [UInt8]
  let time: Date

  /// Takes either letter case, and the colons and spaces that inventories put in.
  static func hash(_ text: String) throws -> [UInt8] {
    guard let hash = [UInt8](hex: text.filter { $0 != ":" && !$0.isWhitespace }), hash.count == 32 else {
      throw EnclaveError(
        .invalidArgument, "An endorsement key's hash has 64 hex digits.",
        hint: "It is the SHA-256 of the key's modulus or point, which a listing gives as endorsementKey.")
    }
    return hash
  }

  func fields() -> Fields {
    var fields = Fields()
    fields.put(1, hash)
    fields.put(2, time: time)
    return fields
  }
}

extension RevokedEndorsement {
  init(taking fields: inout Fields) throws { try self.init(hash: fields.take(1), time: fields.takeTime(2)) }
}

extension Transaction {
  mutating func requireAdmitted(_ pending: PendingChallenge) async throws {
    guard try await read(RevokedEndorsement.self, pending.candidate.endorsementKey.hex) == nil else {
      throw Refusal.endorsementRevoked.error("The TPM has been revoked.", hint: "Enrol from another machine.")
    }
    guard let admitted = try await get(Admission.self, Admission.name)?.kind else { return }
    guard pending.challenge.endorsementKey.certifiableKey.map({ EndorsementKind.of($0.kind) }) == admitted else {
      throw Refusal.endorsementKind.error(
        "This registry admits only endorsement keys of the kind \(admitted.description.printable).",
        hint: "Make the request again with that kind.")
    }
  }
}
