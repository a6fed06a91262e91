import EnclaveSimulator
import EnclaveSystem
import Glibc

/// A program that is killed, with all that it started, when this object goes away or this process ends in any way.
package final class TetheredProcess: Sendable {
  // The shell leaves a watcher in the background and becomes the program. The watcher's read ends when our end of the
  // pipe closes. SIGKILL ends a stopped process too.
  private static let script: String = """
    { trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0; } &
    exec "$@" 3<&-
    """

  package let child: ChildProcess
  private let tether: FileDescriptor

  /// Runs `arguments` inside `folder`, which is not removed for as long as the program could still write there.
  package init(_ arguments: [String], in folder: TemporaryFolder, log: FileDescriptor) throws {
    let (reader, writer) = try FileDescriptor.pipe()
    defer { reader.close() }
    do {
      child = try ChildProcess(
        ["/bin/sh", "-c", Self.script, "enclave-tether"] + arguments,
        environment: Swtpm.environment.merging(["TMPDIR": folder.path]) { $1 },
        descriptors: [2: log, 3: reader, 4: folder.lease], directory: folder.path, newSession: true)
    } catch {
      writer.close()
      throw error
    }
    tether = writer
  }

  deinit {
    kill()
    tether.close()
  }

  package func kill() {
    child.signalGroup(SIGKILL)
    _ = try? child.wait()
  }
}
