internal import CEnclaveSystem
import Glibc

/// The hidden name of an unfinished file, where a file cannot be without one: on NFS, FAT and most of FUSE.
///
/// The name goes when this object does. Should the process end first, three things stand in for it:
///
/// - In our own programs, a signal handler removes the draft before the process ends.
/// - A `Janitor` removes a user's output just after the process has ended, which covers SIGKILL, and the hosts of the
///   library, whose signals are their own.
/// - What a power cut leaves, or a kill of the janitor too, is removed by the next output to that folder.
package final class NamedDraft {
  /// A lock may not reach another machine, and comes a moment after the file, so only an idle draft is abandoned.
  private static let idleSeconds: Int = 60

  let path: String
  private let slot: Int32
  private let janitor: Janitor?

  /// For a program, which owns its signals. No handler is installed until a draft needs a name.
  package static func removeOnEndingSignals() { enclave_drafts_allow_signal_handlers() }

  /// Chooses the name, and watches it from before there is a file. A store's own files are encrypted and many, so only
  /// an output is worth a janitor. One that cannot be started, for want of a shell, is no reason to deny the output.
  init(beside destination: String, isOutput: Bool) {
    path = Files.temporaryName(beside: destination)
    slot = enclave_drafts_add(path)
    janitor = isOutput ? try? Janitor(removing: Files.absolute(path)) : nil
  }

  deinit {
    unlink(path)
    enclave_drafts_forget(slot)
    janitor?.dismiss()
  }

  /// Makes the file, which is locked for as long as it is open. Gives -1 and sets errno if it cannot.
  func create(mode: mode_t) -> Int32 {
    let opened = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)
    if opened >= 0 { flock(opened, LOCK_EX | LOCK_NB) }
    return opened
  }

  /// Removes this user's drafts that nobody is writing any more.
  static func removeAbandoned(in folder: String) {
    for name in (try? Files.list(folder)) ?? [] where Files.isTemporaryName(name) {
      let path = "\(folder)/\(name)"
      var status = stat()
      guard lstat(path, &status) == 0, status.isRegularFile, status.st_uid == geteuid(),
        status.st_mtim.tv_sec < time(nil) - idleSeconds,
        let file = try? FileDescriptor.open(path, flags: O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
      else { continue }
      let isAbandoned = flock(file.rawValue, LOCK_SH | LOCK_NB) == 0
      file.close()
      if isAbandoned { unlink(path) }
    }
  }
}
