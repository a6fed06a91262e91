import EnclaveCrypto
import Glibc

/// This process as a whole, which only a program may give up.
package enum CurrentProcess {
  /// Becomes another program, so that no copy of a secret in `environment` stays behind. It returns only by throwing.
  package static func replace(with path: String, _ arguments: [String], environment: [SecretBytes]) throws {
    let strings = arguments.map { SecretBytes($0) } + environment
    let block = SecretBytes(joining: strings.flatMap { [$0, SecretBytes([0])] })
    let failure = block.withUnsafeBytes { block in
      var next = UnsafeMutablePointer(mutating: block.baseAddress?.assumingMemoryBound(to: CChar.self))
      let pointers = strings.map { string in exchange(&next, with: next?.advanced(by: string.count + 1)) }
      // Our programs ignore these for their own sake.
      for number in [SIGPIPE, SIGXFSZ] { signal(number, SIG_DFL) }
      execve(path, pointers.prefix(arguments.count) + [nil], pointers.dropFirst(arguments.count) + [nil])
      return errno
    }
    throw EnclaveError.system(failure, "run \(path)")
  }
}
