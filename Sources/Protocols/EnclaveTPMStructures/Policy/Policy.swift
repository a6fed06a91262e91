internal import CEnclaveMU
import EnclaveCrypto

/// A policy: its digest, and every sequence of steps that reaches that digest.
///
/// The digests of the policies built from this are frozen, because a changed one strands every stored key.
package struct Policy: Hashable, Sendable {
  package static let empty: Policy = Policy(digest: [UInt8](repeating: 0, count: 32), paths: [[]])

  package let digest: [UInt8]
  package let paths: [[PolicyStep]]

  package static func all(_ steps: PolicyStep...) throws -> Policy { try empty.then(steps) }

  package static func any(_ branches: [Policy]) throws -> Policy {
    if branches.count == 1, let only = branches.first { return only }
    let step = PolicyStep.or(branches.map(\.digest))
    return Policy(digest: try step.extending([]), paths: branches.flatMap(\.paths).map { $0 + [step] })
  }

  /// A branch of which only the digest is known, so that nobody can take it.
  static func closed(digest: [UInt8]) -> Policy { Policy(digest: digest, paths: []) }

  func then(_ steps: [PolicyStep]) throws -> Policy {
    Policy(digest: try steps.reduce(digest) { try $1.extending($0) }, paths: paths.map { $0 + steps })
  }
}

/// TPM_CC: the commands that our policies name (TPM 2.0 Library, part 2, 6.5.2).
package enum CommandCode: UInt32, Sendable {
  case nvWrite = 0x137
  case nvChangeAuth = 0x13B
  case certify = 0x148
  case policyNV = 0x149
  case policySecret = 0x151
  case ecdhZGen = 0x154
  case `import` = 0x156
  case load = 0x157
  case sign = 0x15D
  case policySigned = 0x160
  case policyAuthorize = 0x16A
  case policyAuthValue = 0x16B
  case policyCommandCode = 0x16C
  case policyOR = 0x171
  case policyPCR = 0x17F
  case policyNvWritten = 0x18F
  case policyAuthorizeNV = 0x192

  package func encoded() throws -> [UInt8] { try Wire.encode(rawValue) }
}

/// One assertion in a policy session. How each changes the digest is in part 3, chapter 23.
package enum PolicyStep: Hashable, Sendable {
  /// PolicySecret, then PolicyNV, on an index. The first alone would let its holder mint a ticket that outlives a lock
  /// or a change of passcode, and the second alone is not tied to the session's nonce.
  case prove(NVArea)
  /// A signature by `key` over the session's nonce.
  case signed(key: PublicArea, reference: [UInt8])
  case pcrs(PCRValues)
  /// Whatever policy `key` has signed, or the index holds. Both discard the digest before them, so they must come first:
  /// an authority could otherwise waive every earlier step.
  case authorize(key: PublicArea)
  case authorizeNV(NVArea)
  /// The authValue of the object or index itself.
  case authValue
  case command(CommandCode)
  /// The index has never been written.
  case unwritten
  case or([[UInt8]])

  /// Every byte is at least zero, so PolicyNV passes whenever the index is written and its authValue is known.
  package static let nvOperand: [UInt8] = [0]
  /// TPM_EO_UNSIGNED_GE.
  package static let nvOperation: UInt16 = 7

  func extending(_ digest: [UInt8]) throws -> [UInt8] {
    func hash(_ parts: [UInt8]...) throws -> [UInt8] { try HashAlgorithm.sha256.hash(parts.flatMap { $0 }) }
    func update(_ old: [UInt8], _ code: CommandCode, _ arguments: [UInt8]...) throws -> [UInt8] {
      try hash(old, code.encoded(), arguments.flatMap { $0 })
    }
    switch self {
    case .prove(let index):
      let comparison = try hash(Self.nvOperand, Wire.encode(UInt16(0)), Wire.encode(Self.nvOperation))
      return try update(hash(update(digest, .policySecret, index.name)), .policyNV, comparison, index.name)
    case .signed(let key, let reference): return try hash(update(digest, .policySigned, key.name), reference)
    case .pcrs(let values):
      let selection = try Wire.encode(PCRValues.selection(of: values.indices), Tss2_MU_TPML_PCR_SELECTION_Marshal)
      return try update(digest, .policyPCR, selection, values.digest())
    case .authorize(let key): return try hash(update(Policy.empty.digest, .policyAuthorize, key.name))
    case .authorizeNV(let index): return try update(Policy.empty.digest, .policyAuthorizeNV, index.name)
    case .authValue: return try update(digest, .policyAuthValue)
    case .command(let code): return try update(digest, .policyCommandCode, code.encoded())
    case .unwritten: return try update(digest, .policyNvWritten, [0])
    case .or(let branches): return try update(Policy.empty.digest, .policyOR, branches.flatMap { $0 })
    }
  }
}
