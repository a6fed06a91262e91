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
