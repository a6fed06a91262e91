import Glibc

/// A private folder that is removed when this object goes away or this process ends, however it ends.
///
/// A shell in a session of its own waits on a pipe, and removes the folder when the last writer has gone. The kernel
/// closes our end even after `kill -9`. (PR_SET_PDEATHSIG would not do: it fires when the spawning thread ends.)
package final class TemporaryFolder: Sendable {
  private static let janitorScript: String = """
    trap '' HUP INT TERM
    read -r _
    rm -rf -- "$1" || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }
    """

  package let path: String
  /// Give this to a child that writes in the folder, and the folder outlasts that child too.
  package let lease: FileDescriptor
  private let janitor: ChildProcess

  /// Makes the folder in `base`, by default TMPDIR.
  package init(in base: String = Environment.value("TMPDIR") ?? "/tmp") throws {
    let path = try Files.absolute("\(base)/enclave-\(Files.randomName())")
    let (reader, writer) = try FileDescriptor.pipe()
    defer { reader.close() }
    do {
      // The janitor comes first, so that there is no moment at which the folder is unwatched.
      janitor = try ChildProcess(
        ["/bin/sh", "-c", Self.janitorScript, "enclave-janitor", path],
        environment: ["PATH": ChildProcess.defaultSearchPath + (Environment.value("PATH").map { ":" + $0 } ?? "")],
        descriptors: [0: reader], directory: "/", newSession: true)
    } catch {
      writer.close()
      throw error
    }
    (self.path, lease) = (path, writer)
    try systemCall("make a temporary folder in \(base)") { mkdir(path, 0o700) }
  }

  deinit {
    lease.close()
    _ = try? janitor.wait(until: Deadline(after: .seconds(10)))
  }
}
