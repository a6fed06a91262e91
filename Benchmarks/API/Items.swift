import EnclaveSecurity

/// Finds one item by its service and account, through Apple's API. With 0 it adds that item.
func queryItem(times: Int) throws {
  let item: [CFString: Any] = [
    kSecClass: kSecClassGenericPassword, kSecAttrService: "bench", kSecAttrAccount: "#0000000",
    kSecReturnAttributes: true,
  ]
  guard times > 0 || SecItemAdd(item as CFDictionary, nil) == errSecSuccess else { throw Failure("Adding failed.") }
  for _ in 0..<times {
    var found: CFTypeRef?
    SecItemCopyMatching(item.merging([kSecMatchLimit: kSecMatchLimitAll]) { $1 } as CFDictionary, &found)
    guard (found as? [[String: Any]])?.map({ $0["acct"] as? String }) == ["#0000000"] else {
      throw Failure("A result is wrong.")
    }
  }
}
