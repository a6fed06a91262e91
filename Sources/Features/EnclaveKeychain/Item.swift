import EnclaveCoding
import FoundationEssentials

extension Keychain {
  /// What tells one item from another. Each part has up to 1,024 bytes and no NUL, and is compared byte for byte.
  public struct Name: Hashable, Sendable, CustomStringConvertible {
    static let maximumLength: Int = 1024

    /// What the secret is for, such as a host.
    public let service: String
    /// Whose it is.
    public let account: String
    /// A way to organise items. It keeps programs apart only behind an agent's confined socket.
    public let group: String

    /// Names an item.
    public init(service: String, account: String, group: String = "") {
      self.service = service
      self.account = account
      self.group = group
    }

    /// The name for a message, with control characters escaped.
    public var description: String {
      "\"\(service.printable)/\(account.printable)\"" + (group.isEmpty ? "" : " in the group \"\(group.printable)\"")
    }

    package var parts: [[UInt8]] { [service, account, group].map { Array($0.utf8) } }

    /// Compares bytes, as the database does. Strings would take two Unicode forms for the same.
    public static func == (first: Name, second: Name) -> Bool { first.parts == second.parts }

    /// Hashes the bytes that `==` compares.
    public func hash(into hasher: inout Hasher) { hasher.combine(parts) }

    package var members: [(name: String, value: JSON)] {
      [("service", .string(service)), ("account", .string(account)), ("group", .string(group))]
    }

    package func validate(label: String? = nil) throws {
      for (part, text) in [("service", service), ("account", account), ("group", group), ("label", label ?? "")] {
        guard !text.utf8.contains(0) else { throw EnclaveError(.invalidArgument, "An item's \(part) cannot hold NUL.") }
        guard text.utf8.count <= Self.maximumLength else {
          throw EnclaveError(.inputTooLarge, "An item's \(part) is over the limit of \(Self.maximumLength) bytes.")
        }
      }
    }
  }

  /// All of an item but its value.
  public struct Item: Sendable {
    /// Its service, account and group.
    public let name: Name
    /// A description for people.
    public let label: String
    /// When it was added.
    public let created: Date
    /// When it was last written.
    public let modified: Date
    /// What reading it takes. Its accessibility says whether it may be exported.
    public let accessControl: AccessControl
    /// Whether it died with the passcode, so that nothing can read it.
    public let isLost: Bool
    package let key: EnclaveKey
    let stored: StoredItem
  }

  /// One place in the keychain, which may be damaged.
  public struct Entry: Sendable {
    /// The item's name. U+FFFD stands for what cannot be read of it, and `delete` takes the name in that form.
    public let name: Name
    /// The item, or why its record cannot be read.
    public let item: Result<Item, EnclaveError>
  }

  /// An item that no credential would open.
  public struct Fault: Sendable {
    /// The item's name.
    public let name: Name
    /// Why, such as damage, a changed PCR or another TPM's key.
    public let error: EnclaveError
  }

  /// What an export holds, and what it left out.
  public struct ExportReport: Sendable {
    /// How many items it holds.
    public let exportedCount: Int
    /// How many stayed behind because they are `ThisDeviceOnly` or `whenPasscodeSet`.
    public let deviceOnlyCount: Int
    /// The items that stayed behind because they died with the passcode.
    public let lost: [Name]
    /// The items that `exportReadable` passed over. Unless this is empty, the export is partial.
    public let unreadable: [Fault]
    /// The items of the export that was replaced which have since been deleted from the keychain.
    public let dropped: [Name]
  }
}

// The causes for which a front end may have a hint of its own.
extension EnclaveError.Cause {
  package static let noSuchSecret: Self = Self("no-such-secret")
  package static let secretHasOtherRules: Self = Self("secret-has-other-rules")
  package static let importWouldReplace: Self = Self("import-would-replace")
  package static let notAnExport: Self = Self("not-an-export")
  package static let keychainInOtherTPM: Self = Self("keychain-in-other-tpm")
}
