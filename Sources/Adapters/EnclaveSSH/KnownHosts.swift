import EnclaveCoding
import EnclaveCrypto
import EnclaveSystem
import FoundationEssentials
import TPMEnclave

extension HostKey {
  /// Its fingerprint as ssh shows it, after any name that known_hosts has for this very key.
  func inWords(for caller: Caller) -> String {
    let digest = TextEncoding.base64.string((try? HashAlgorithm.sha256.hash(blob)) ?? []).prefix { $0 != "=" }
    let name = KnownHosts.name(of: self, askedForBy: caller)
    return name.map { "\($0.quoted(toBytes: 64)) (SHA256:\(digest))" } ?? "SHA256:\(digest)"
  }
}

/// The user's and the system's known_hosts. They only put a name to a key, so one that cannot be read is passed over.
private enum KnownHosts {
  private static let longestFile: Int = 16 << 20
  private static let mostArguments: Int = 24
  private static let hashedPrefix: String = "|1|"

  static func name(of key: HostKey, askedForBy caller: Caller) -> String? {
    let entries = hostFields(of: key)
    let patterns = entries.filter { !$0.hasPrefix(hashedPrefix) }.flatMap { $0.split(separator: ",") }.map(String.init)
    let guesses = entries.isEmpty ? [] : names(onCommandLineOf: caller)
    // Debian's ssh hashes each name, so a name can only be guessed and then checked.
    return guesses.first { name in patterns.contains(name) || entries.contains { isHash($0, of: name) } }
      ?? patterns.first { !$0.hasPrefix("!") }
  }

  /// The first field of each line that has this key. One with a marker, such as @revoked, has it a field later.
  private static func hostFields(of key: HostKey) -> [String] {
    let home = Environment.value("HOME") ?? Account.homeDirectory
    let paths = [home.map { "\($0)/.ssh/known_hosts" }, "/etc/ssh/ssh_known_hosts"].compactMap { $0 }
    let wanted = TextEncoding.base64.encode(key.blob)
    return paths.compactMap { try? [UInt8](Files.readStored($0, limit: longestFile)) }
      .flatMap { $0.split(separator: UInt8(ascii: "\n")) }
      .map { $0.split(maxSplits: 3, whereSeparator: \.isWhiteSpace) }
      .filter { $0.count >= 3 && $0[2].elementsEqual(wanted) && $0[0].first != UInt8(ascii: "#") }
      .map { String(decoding: $0[0], as: UTF8.self) }
  }

  private static func names(onCommandLineOf caller: Caller) -> [String] {
    let line = (try? Files.read("/proc/\(caller.process)/cmdline", limit: 64 << 10)) ?? Data()
    let words = line.split(separator: 0).dropFirst().prefix(mostArguments).map { String(decoding: $0, as: UTF8.self) }
    let hosts = words.compactMap { $0.split(separator: "@").last?.lowercased() }
    let ports = words.compactMap { UInt16($0.hasPrefix("-p") ? String($0.dropFirst(2)) : $0) }
    return hosts + ports.flatMap { port in hosts.map { "[\($0)]:\(port)" } }
  }

  /// A hashed field is `|1|`, a salt, `|` and the name's HMAC-SHA1 under that salt.
  private static func isHash(_ field: String, of name: String) -> Bool {
    guard field.hasPrefix(hashedPrefix), let (salt, digest) = String(field.dropFirst(hashedPrefix.count)).cut(at: "|"),
      let key = Data(base64Encoded: salt), let wanted = Data(base64Encoded: digest)
    else { return false }
    return (try? KeyDerivation.hmac(.sha1, key: SecretBytes(key), message: Array(name.utf8))) == SecretBytes(wanted)
  }
}
