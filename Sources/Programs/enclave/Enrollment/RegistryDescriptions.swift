import EnclaveCoding
import EnclaveCommandLine
import EnclaveTPMStructures
import EnclaveVerifier
import FoundationEssentials

extension Enrollment {
  var json: JSON {
    [
      "id": .string(id), "account": .string(account), "state": .string(state),
      "enrolled": .string(enrolled.ISO8601Format()),
      "expires": .string(expires.ISO8601Format()), "revoked": JSON(revoked?.ISO8601Format()),
      "requires": .array(needs.map(JSON.string)),
      "accessible": .string(accessible), "pcrs": .array(pcrs.sorted().map(JSON.integer)),
      "boot": JSON(boot), "endorsementKey": .string(endorsementKey), "publicKey": .string(publicKey.pemRepresentation),
    ]
  }

  var row: [String] {
    [
      "key", id, state, expires.ISO8601Format(), needs.isEmpty ? "none" : needs.joined(separator: ","),
      account.printable,
    ]
  }

  fileprivate var needs: [String] { RuleName.allCases.map(\.rawValue).filter(requirements.map(\.description).contains) }

  private var state: String { state(at: .now).rawValue }
}

extension OTPToken {
  var json: JSON {
    [
      "id": .string(id), "account": .string(account), "serial": JSON(serial), "added": .string(added.ISO8601Format()),
      "revoked": JSON(revoked?.ISO8601Format()),
    ]
  }

  var row: [String] { ["token", id, revoked == nil ? "active" : "revoked", "-", "-", account.printable] }
}

extension Passkey {
  var json: JSON {
    [
      "id": .string(id), "account": .string(account), "credential": .base64url(credentialID),
      "rp": .string(relyingParty),
      "algorithm": .string(algorithm), "attestation": .string(attestation), "aaguid": .string(model.hex),
      "counter": .integer(Int(clamping: counter)), "verified": .bool(wasVerified), "backedUp": .bool(isBackedUp),
      "registered": .string(registered.ISO8601Format()), "revoked": JSON(revoked?.ISO8601Format()),
    ]
  }

  var row: [String] { ["passkey", id, revoked == nil ? "active" : "revoked", "-", "-", account.printable] }
}

extension VerifiedRequest {
  var json: JSON {
    [
      "account": .string(enrollment.account), "enrollment": .string(enrollment.id), "request": .string(id),
      "signed": .string(signed.ISO8601Format()), "otp": .bool(hasOTP), "passkey": .bool(hasPasskey),
      "requires": .array(enrollment.needs.map(JSON.string)),
      "payload": .string(TextEncoding.base64.string(payload)),
    ]
  }
}
