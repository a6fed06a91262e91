import EnclaveCommandLine
import EnclaveSystem
import EnclaveWallet

extension Parameter {
  static let wallet: Parameter = .operand("WALLET", "The wallet's file.", completion: .file).required
  static let newWallet: Parameter = .operand("WALLET", "The file to make.", completion: .file).required
  static let replaceWallet: Parameter = .flag(
    "--force", "Replace WALLET, and lose what it holds. Also let -o replace a file.")
  static let armor: Parameter = .flag("--armor", "Write age's text form, which survives mail and printing.")
  static let secondLock: Parameter = .flag(
    "--second-lock",
    "With --require password, stretch the password too, so that it holds even if the TPM is broken open.")
  static let noSecondLock: Parameter = .flag("--no-second-lock", "Drop the second lock.")
  static let expectKey: Parameter = .flag(
    "--expect-key", value: "THUMBPRINT", "Refuse a wallet whose device key is not this one, from 'wallet show'.")
}

extension AccessRules {
  static let wallet: AccessRules = AccessRules(defaults: .userPresence)
}

extension Arguments {
  var walletOptions: Wallet.Options {
    [
      has(.force) ? .replacing : [], has(.armor) ? .armored : [], has(.secondLock) ? .secondLock : [],
      has(.noSecondLock) ? .withoutSecondLock : [],
    ]
  }

  /// The path of a file that is only read, and so may be standard input.
  func readablePath(_ operand: Parameter) throws -> String { Input.path(for: try value(of: operand)) }

  /// Runs `body` with progress on a terminal, towards `total` bytes.
  func withWallet<Value>(_ path: String, _ activity: String, total: Int?, _ body: (Wallet.Blocking) throws -> Value)
    throws -> Value
  {
    let (enclave, expectedKey) = (try enclave(), try expectedKey())
    return try Progress.reporting(activity, total: total) {
      try body(Wallet(path: path, enclave: enclave, expectedKey: expectedKey, progress: $0).blocking)
    }
  }

  /// For work on what the wallet holds now.
  func withWallet<Value>(_ path: String, _ activity: String, _ body: (Wallet.Blocking) throws -> Value) throws -> Value
  {
    // A pipe has nothing for a second reading.
    let mayMeasure = FileDescriptor.standardError.isTerminal && Files.status(of: path)?.isRegularFile == true
    let total = mayMeasure ? try? Wallet(path: path, enclave: enclave()).info().contentLength : nil
    return try withWallet(path, activity, total: total, body)
  }

  /// A malformed value is the user's slip, and must not read as a swapped wallet.
  private func expectedKey() throws -> String? {
    try value(of: .expectKey, expected: String.thumbprintInWords) { $0.isThumbprint ? $0 : nil }
  }
}

extension String {
  static let thumbprintInWords: String = "the 43 characters of a thumbprint, as 'wallet show' gives it"

  var isThumbprint: Bool {
    count == 43 && allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || $0 == "-" || $0 == "_") }
  }
}
