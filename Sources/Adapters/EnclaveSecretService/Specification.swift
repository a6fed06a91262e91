import EnclaveBus
import EnclaveCoding
import EnclaveCrypto
import EnclaveKeychain

/// The names that the Secret Service's specification gives.
enum Secrets {
  static let name: String = "org.freedesktop.secrets"
  static let root: String = "/org/freedesktop/secrets"
  /// Stands for no object, such as no prompt.
  static let nothing: BusValue = .path("/")

  static let service: String = "org.freedesktop.Secret.Service"
  static let collection: String = "org.freedesktop.Secret.Collection"
  static let item: String = "org.freedesktop.Secret.Item"
  static let session: String = "org.freedesktop.Secret.Session"
  static let prompt: String = "org.freedesktop.Secret.Prompt"

  static let isLocked: BusError = BusError("org.freedesktop.Secret.Error.IsLocked", "That is locked.")
  static let noSession: BusError = BusError(
    "org.freedesktop.Secret.Error.NoSession", "This client has no such session.")
  static let noSuchObject: BusError = BusError("org.freedesktop.Secret.Error.NoSuchObject", "There is no such object.")
}

extension KeyringCollection {
  var path: String { "\(Secrets.root)/collection/\(name)" }
}

extension Keychain.Item {
  var collectionPath: String { "\(Secrets.root)/collection/\(details.collection)" }
  var path: String { "\(collectionPath)/\(details.reference.hex)" }
}

extension BusValue {
  func attributes() throws -> [String: String] { try dictionary().mapValues { try $0.text() } }
}

/// How values cross the bus between one client and the service.
struct TransferSession: Sendable {
  static let plain: String = "plain"
  static let encrypted: String = "dh-ietf1024-sha256-aes128-cbc-pkcs7"

  let path: String
  /// Nil for a plain session.
  private let key: SecretBytes?

  init(plainAt path: String) {
    self.path = path
    key = nil
  }

  init(at path: String, _ own: OakleyKey, peer: BusValue) throws {
    guard let shared = own.sharedSecret(with: try peer.secret()) else {
      throw BusError(standard: "InvalidArgs", "That is no public key of the session's group.")
    }
    self.path = path
    key = try KeyDerivation.hkdf(.sha256, secret: shared, salt: [], sharedInfo: [], count: 16)
  }

  func wrap(_ value: SecretBytes, contentType: String) throws -> BusValue {
    let iv = try key == nil ? .empty : SecretBytes.random(count: 16)
    guard let sent = key.map({ BareAES.cbc(encrypting: true, value, key: $0, iv: iv) }) ?? value else {
      throw EnclaveError.libcrypto("encrypt with AES")
    }
    return .structure([.path(path), .bytes(iv), .bytes(sent), .string(contentType)])
  }

  func unwrap(_ secret: BusValue) throws -> (value: SecretBytes, contentType: String) {
    let (iv, sent) = (try secret[1].secret(), try secret[2].secret())
    guard let value = key.map({ BareAES.cbc(encrypting: false, sent, key: $0, iv: iv) }) ?? sent else {
      throw BusError(standard: "InvalidArgs", "The value does not decrypt with the session's key.")
    }
    return (value, try secret[3].text())
  }
}
