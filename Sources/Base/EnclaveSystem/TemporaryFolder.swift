import Glibc

/// A private folder that is removed when this object goes away or this process ends, however it ends.
package final class TemporaryFolder: Sendable {
  package let path: String
  private let janitor: Janitor

  /// Give this to a child that writes in the folder, and the folder outlasts that child too.
  package var lease: FileDescriptor { janitor.lease }

  /// Makes the folder in `base`, by default TMPDIR.
  package init(in base: String = Environment.value("TMPDIR") ?? "/tmp") throws {
    let path = try Files.absolute("\(base)/enclave-\(Files.randomName())")
    // The janitor comes first, so that there is no moment at which the folder is unwatched.
    janitor = try Janitor(removing: path)
    self.path = path
    try systemCall("make a temporary folder in \(base)") { mkdir(path, 0o700) }
  }

  deinit { janitor.finish() }
}

/// Removes a file or folder once this process has ended, however it ends. Its owner calls `finish` or `dismiss`, once.
///
/// A shell in a session of its own waits on a pipe, and removes the path when the last writer has gone. The kernel
/// closes our end even after `kill -9`. (PR_SET_PDEATHSIG would not do: it fires when the spawning thread ends.)
struct Janitor: Sendable {
  private static let script: String = """
    trap '' HUP INT TERM
    read -r _
    rm -rf -- "$1" || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }
    """

  let lease: FileDescriptor
  private let shell: ChildProcess

  init(removing absolutePath: String) throws {
    let (reader, writer) = try FileDescriptor.pipe()
    defer { reader.close() }
    do {
      shell = try ChildProcess(
        ["/bin/sh", "-c", Self.script, "enclave-janitor", absolutePath],
        environment: ["PATH": ChildProcess.defaultSearchPath + (Environment.value("PATH").map { ":" + $0 } ?? "")],
        descriptors: [0: reader], directory: "/", newSession: true)
    } catch {
      writer.close()
      throw error
    }
    lease = writer
  }

  /// Has it remove the path now.
  func finish() {
    lease.close()
    _ = try? shell.wait(until: Deadline(after: .seconds(10)))
  }

  /// Ends it with nothing removed.
  func dismiss() {
    shell.end()
    lease.close()
  }
}
