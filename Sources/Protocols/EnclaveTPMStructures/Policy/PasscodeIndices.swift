import EnclaveCoding
import EnclaveCrypto

/// The three NV indices behind one passcode. Their handles and `writeBranch` determine all the rest.
///
/// None has OWNERREAD, PPREAD or POLICYREAD: each would let someone without the authValue pass PolicyNV.
package struct PasscodeIndices: Hashable, Sendable {
  /// An index whose authValue is a random token, and which a reboot makes unwritten.
  package enum Token: CaseIterable, Sendable {
    case firstUnlock
    case unlocked
  }

  /// The owner's range in the TCG's registry of handles.
  package static let validHandles: ClosedRange<UInt32> = 0x0180_0000...0x01BF_FFFF
  /// POLICYWRITE, WRITEALL and AUTHREAD. Wrong guesses count.
  private static let passcodeAttributes: UInt32 = 0x0004_1008
  /// POLICYWRITE, AUTHREAD, NO_DA and CLEAR_STCLEAR.
  private static let tokenAttributes: UInt32 = 0x0A04_0008

  /// The digest of the policy under which the passcode's index was written, once.
  package let writeBranch: [UInt8]
  /// The index whose authValue is derived from the passcode.
  package let passcode: NVArea
  private let firstUnlock: NVArea
  private let unlocked: NVArea

  /// `handles` are those of the passcode, the first-unlock token and the unlocked token.
  package init(handles: [UInt32], writeBranch: [UInt8]) throws {
    guard handles.count == 3, Set(handles).count == 3, handles.allSatisfy(Self.validHandles.contains),
      writeBranch.count == 32
    else { throw EnclaveError(.malformedInput, "The passcode's indices are out of range.") }
    let passcode = try NVArea(
      handle: handles[0], attributes: Self.passcodeAttributes,
      policy: Self.passcodePolicy(writing: .closed(digest: writeBranch)), size: 32)
    func area(_ token: Token, _ handle: UInt32) throws -> NVArea {
      try NVArea(handle: handle, attributes: Self.tokenAttributes, policy: Self.policy(of: token, passcode), size: 1)
    }
    self.writeBranch = writeBranch
    self.passcode = passcode
    (firstUnlock, unlocked) = (try area(.firstUnlock, handles[1]), try area(.unlocked, handles[2]))
  }

  /// The three handles, and the write branch's digest.
  package var encoded: [UInt8] { all.flatMap { Fields.bytes(of: $0.handle) } + writeBranch }

  package init(decoding bytes: [UInt8]) throws {
    guard bytes.count == 44 else { throw Fields.malformed }
    let handles = stride(from: 0, to: 12, by: 4).map { Fields.number(bytes[$0..<$0 + 4]) }
    try self.init(handles: handles, writeBranch: Array(bytes[12...]))
  }

  package var all: [NVArea] { [passcode, firstUnlock, unlocked] }

  package subscript(token: Token) -> NVArea { token == .firstUnlock ? firstUnlock : unlocked }

  /// Only the holder of a key that is then thrown away can write the passcode's index. So an index that someone defines
  /// again never becomes written, has another Name, and opens nothing.
  package static func writePolicy(signer: P256PublicKey) throws -> Policy {
    try .all(.signed(key: .policySigner(signer), reference: []), .command(.nvWrite), .unwritten, .authValue)
  }

  package static func passcodePolicy(writing: Policy) throws -> Policy {
    try .any([writing, .all(.authValue, .command(.nvChangeAuth))])
  }

  package func passcodePolicy() throws -> Policy { try Self.passcodePolicy(writing: .closed(digest: writeBranch)) }

  package func policy(of token: Token) throws -> Policy { try Self.policy(of: token, passcode) }

  private static func policy(of token: Token, _ passcode: NVArea) throws -> Policy {
    let replace = try Policy.all(.prove(passcode), .command(.nvChangeAuth))
    // Without the token's own authValue, an index swapped in between an unlock's two steps would be written.
    let write = try Policy.all(.prove(passcode), .authValue, .command(.nvWrite))
    let lock = try Policy.all(.authValue, .command(.nvChangeAuth))
    return try .any(token == .unlocked ? [replace, write, lock] : [replace, write])
  }
}
