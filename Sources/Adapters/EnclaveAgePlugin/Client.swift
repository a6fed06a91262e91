import EnclaveAge
import EnclaveCoding
import EnclaveSystem
import TPMEnclave

/// The age program that started this one, on standard input and output.
final class Client: Sendable {
  /// Every identity is tried with every stanza or file key, so both are bounded.
  private static let maximumCommands: Int = 2000
  private static let maximumKeys: Int = 100

  private let channel: Monitor<PluginChannel> = Monitor(
    PluginChannel(
      read: { try FileDescriptor.standardInput.read(into: $0) }, write: { try FileDescriptor.standardOutput.write($0) })
  )

  /// Words a failure for age's user.
  let describe: @Sendable (EnclaveError) -> String

  init(describe: @escaping @Sendable (EnclaveError) -> String) { self.describe = describe }

  /// Has age do the asking, since age owns the terminal.
  var credentials: CredentialProvider {
    CredentialProvider.closure { try self.ask($0) }.or(.system { _ = try? self.show($0) })
  }

  /// The first phase, in which age alone speaks.
  func commands() throws -> [PluginChannel.Message] {
    var commands: [PluginChannel.Message] = []
    var keys = 0
    while case let next = try channel.withLock({ try $0.receive() }), next.command != "done" {
      commands.append(next)
      if ["add-identity", "add-recipient"].contains(next.command) { keys += 1 }
      guard commands.count <= Self.maximumCommands, keys <= Self.maximumKeys else {
        throw EnclaveError(
          .inputTooLarge, "The plugin takes at most 2,000 commands and 100 keys at once.",
          hint: "Use fewer recipients, identities or files.")
      }
    }
    return commands
  }

  /// The answer's body, or nil unless age says "ok".
  @discardableResult
  func request(_ words: [String], body: SecretBytes) throws -> SecretBytes? {
    try channel.withLock { channel in
      try channel.send(words, body: body)
      let answer = try channel.receive()
      return answer.command == "ok" ? answer.body : nil
    }
  }

  /// False if age has no way to show it.
  func show(_ text: String) throws -> Bool { try request(["msg"], body: SecretBytes(text.printable)) != nil }

  func report(_ error: EnclaveError, about subject: String...) throws {
    try request(["error"] + subject, body: SecretBytes(describe(error).printable))
  }

  /// Reads the key in each command of this name. Nil if any is bad, once each of those has been reported.
  func keys<Key>(_ kind: String, in commands: [PluginChannel.Message], parse: (String) throws -> Key) throws -> [Key]? {
    let given = commands.filter { $0.command == "add-\(kind)" }
    var keys: [Key] = []
    for (index, command) in given.enumerated() {
      guard let text = command.arguments.first, command.arguments.count == 1 else {
        throw PluginChannel.violation("add-\(kind) takes one argument")
      }
      do { keys.append(try parse(text)) } catch let error as EnclaveError {
        try report(error, about: kind, String(index))
      }
    }
    return keys.count == given.count ? keys : nil
  }

  func finish() throws { try channel.withLock { try $0.send(["done"]) } }

  private func ask(_ wanted: CredentialRequest) throws -> SecretBytes {
    let prompt = "\(wanted.message) Enter the \(wanted.kind):".printable
    guard let secret = try request(["request-secret"], body: SecretBytes(prompt)) else {
      throw EnclaveError(
        .authenticationRequired, "\(wanted.message) age could not ask for it.",
        cause: .ageCannotAsk,
        hint: "Run age on a terminal. A script needs a key that asks for nothing, or only for an unlocked home.")
    }
    guard !secret.isEmpty else {
      // It would cost one of the TPM's tries.
      throw EnclaveError(.authenticationCancelled, "No \(wanted.kind) was entered.")
    }
    return secret
  }
}
