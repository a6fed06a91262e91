import Glibc

/// tss2 logs to standard error, buffers included, unless a variable is set before its first call.
package enum TSSLog {
  // The value is `Environment.quietTSSLog`, which children do not inherit. A C constructor cannot do this: a statically
  // linked Swift runtime finds the program's arguments from where the environment first lay.
  private static let silenced: Int32 = setenv("TSS2_LOG", "all+none,enclave+none", 0)

  package static func silence() { _ = silenced }
}
