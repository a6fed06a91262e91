import EnclaveCoding
import EnclaveCrypto

/// A property that an input broke.
package struct Finding: Error, CustomStringConvertible {
  package let description: String

  init(_ description: String) { self.description = description }
}

/// One parser, with valid inputs to start from and the properties of what it accepts.
package struct FuzzEntry {
  package let name: String
  package let seeds: [[UInt8]]
  private let check: ([UInt8]) throws -> Void

  package init(_ name: String, seeds: [[UInt8]], check: @escaping ([UInt8]) throws -> Void) {
    self.name = name
    self.seeds = seeds
    self.check = check
  }

  /// Returns the parser's refusal, or nil if it accepted the input.
  package func run(_ input: [UInt8]) throws(Finding) -> EnclaveError? {
    do {
      try check(input)
      return nil
    } catch let refusal as EnclaveError where refusal.code != .internalError {
      guard refusal.description.printable == refusal.description else {
        throw Finding("\(name): a message holds a control character: \(refusal.description.printable)")
      }
      return refusal
    } catch {
      throw Finding("\(name): \(error)")
    }
  }
}

/// Makes a finding of a property that is false. An error on the way is one too, and must not pass for a refusal.
func demand(_ property: String, _ holds: () throws -> Bool) throws {
  switch Result(catching: holds) {
  case .success(true): return
  case .success(false): throw Finding("it is false that \(property)")
  case .failure(let error): throw Finding("checking that \(property) threw: \(error)")
  }
}

/// For an input that the harness cannot hand to its parser.
let unfitInput = EnclaveError(.malformedInput, "The input does not have the shape that the harness needs.")
