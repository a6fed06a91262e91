import EnclaveKeychain
import EnclaveTestSupport
import EnclaveTesting
import Foundation

let token = Data("sk-live-0123456789abcdef".utf8)
let user = AuthenticationContext(credentials: .fixed(passcode: SecretBytes("right"), password: SecretBytes("sesame")))

func item(_ account: String) -> Keychain.Name { Keychain.Name(service: "api", account: account) }

extension SoftwareTPM {
  var keychain: Keychain.Blocking { Keychain(enclave: enclave).blocking }
  var keychainFile: String { home + "/keychain.sqlite" }

  /// Runs SQL on the keychain's file through Python's SQLite, and gives the last statement's rows.
  @discardableResult
  func sql(_ statements: String...) throws -> String {
    try tool([python, partPath("sql.py"), keychainFile] + statements).succeeded().text
  }
}
