import EnclaveTestSupport
import Testing

extension Workbench {
  static let seed = "legal winner thank year wave sausage"

  /// The wallet `w` holds the file `seed`, and its recovery key is in `recovery`. `words` is a backup's password. With
  /// `passcode`, the wallet has the default rules, and the passcode is in `right`.
  static func withWallet(passcode: Bool = false) throws -> Workbench {
    let bench = try Workbench()
    try bench.ok(
      """
      echo '\(seed)' > seed; echo 'six or more words' > words; echo sesame > right
      \(passcode ? "enclave passcode set --passcode-file right" : "")
      enclave wallet create w seed --recovery-out recovery \(passcode ? "--passcode-file right" : "--require none")
      """)
    return bench
  }

  /// Another machine, with copies of these files of ours.
  func secondMachine(taking files: String) throws -> Workbench {
    let other = try Workbench()
    try ok("cp \(files) '\(other.folder.path)'")
    return other
  }

  /// Runs a script on a terminal, and types each answer as soon as its label is shown.
  func converse(_ script: String, _ steps: (label: String, keys: String)...) throws -> (status: Int32, text: String) {
    try converse(script, steps)
  }

  func converse(_ script: String, _ steps: [(label: String, keys: String)]) throws -> (status: Int32, text: String) {
    let terminal = try Terminal(self, script)
    for step in steps {
      try terminal.wait(for: step.label)
      try terminal.type(step.keys)
    }
    return (try terminal.finish(), terminal.text)
  }
}
