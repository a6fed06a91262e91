// EnclaveSystem: Linux for the other modules: files, locks, processes, threads, clocks, the keyring and Unix sockets.

internal import CEnclaveSystem
import EnclaveCoding
import EnclaveCrypto
import FoundationEssentials
import Glibc

/// Whole files. `.notFound` always means a definite absence; whatever else goes wrong is `.inputOutput`.
package enum Files {
  package static let maximumSecretLength: Int = 64 << 10

  /// Reads a file or pipe that a user named. A store's own files go through `readStored`.
  package static func read(_ path: String, limit: Int) throws -> Data {
    let file = try FileDescriptor.open(path)
    defer { file.close() }
    return try file.readToEnd(limit: limit)
  }

  /// Reads a regular file, and refuses at once a pipe or device, which could keep the reader waiting for ever.
  package static func readStored(_ path: String, limit: Int) throws -> Data {
    let file = try openStored(path)
    defer { file.close() }
    return try file.readToEnd(limit: limit)
  }

  /// As `readStored`, into memory that is wiped.
  package static func readStoredSecret(_ path: String, limit: Int) throws -> SecretBytes {
    let file = try openStored(path)
    defer { file.close() }
    return try file.readSecretToEnd(limit: limit)
  }

  private static func openStored(_ path: String) throws -> FileDescriptor {
    let file = try FileDescriptor.open(path, flags: O_RDONLY | O_NONBLOCK)
    do {
      guard try file.status().isRegularFile else {
        throw EnclaveError(
          .inputOutput, "Could not read \(path.printable): it is not a regular file.", hint: "Move it out of the way.")
      }
      return file
    } catch {
      file.close()
      throw error
    }
  }

  /// Reads a password as UTF-8, less one line end, straight into memory that is wiped.
  package static func readSecret(_ path: String) throws -> SecretBytes {
    let file = try FileDescriptor.open(path)
    defer { file.close() }
    let saved = try file.readSecretToEnd(limit: maximumSecretLength, hint: "The file should hold the secret alone.")
    let (text, isDamaged) = saved.asUTF8()
    guard !isDamaged else {
      throw EnclaveError(
        .malformedInput, "The file \(path.printable) starts as UTF-16 text, but is not valid UTF-16.",
        hint: "Save it again as UTF-8.")
    }
    return text.withoutLineEnd
  }

  /// Stores a file, whole or not at all. Unless `replacing`, anything of that name is `.alreadyExists`, even a pipe.
  /// Output that a user directs goes through `AtomicFile`.
  package static func write(_ bytes: some ContiguousBytes, to path: String, mode: mode_t, replacing: Bool) throws {
    let file = try AtomicFile(path: path, mode: mode, replacing: replacing, acceptsStreams: false)
    try file.write(bytes)
    try file.commit()
  }

  /// Makes a folder and those above it, each for its owner alone. One that is there stays as it is.
  package static func createDirectory(_ path: String) throws {
    try validate(path)
    var status = stat()
    if stat(path, &status) != 0 {
      if errno == ENOENT, parent(of: path) != path { try createDirectory(parent(of: path)) }
      if mkdir(path, 0o700) != 0, errno != EEXIST { throw EnclaveError.system(errno, "make the folder \(path)") }
      guard stat(path, &status) == 0 else { throw failure(errno, "make the folder", path) }
      try synchronize(directory: parent(of: path))
    }
    guard status.isDirectory else { throw EnclaveError.system(ENOTDIR, "make the folder \(path)") }
  }

  /// The names in a folder, sorted.
  package static func list(_ directory: String) throws -> [String] {
    try validate(directory)
    guard let stream = opendir(directory) else { throw failure(errno, "list", directory) }
    defer { closedir(stream) }
    var names: [String] = []
    while true {
      errno = 0
      // An entry is only as long as its name, so it must not be copied whole.
      guard let name = readdir(stream)?.pointer(to: \.d_name) else { break }
      names.append(String(cString: UnsafeRawPointer(name).assumingMemoryBound(to: CChar.self)))
    }
    guard errno == 0 else { throw EnclaveError.system(errno, "list \(directory)") }
    return names.filter { $0 != "." && $0 != ".." }.sorted()
  }

  /// Removes a file, or a link itself.
  package static func remove(_ path: String) throws {
    try validate(path)
    guard unlink(path) == 0 else { throw failure(errno, "remove", path) }
    try synchronize(directory: parent(of: path))
  }

  package static func removeIfPresent(_ path: String) throws {
    do { try remove(path) } catch let error as EnclaveError where error.code == .notFound {}
  }

  /// Makes `path` a symbolic link to the absolute path `target`, with no moment at which it is absent.
  package static func link(_ path: String, to target: String) throws {
    try validate(path)
    try validate(target)
    guard self.target(ofLink: path) != target else { return }
    let temporary = temporaryName(beside: path)
    try systemCall("make the link \(path)") { symlink(target, temporary) }
    defer { unlink(temporary) }
    try systemCall("make the link \(path)") { rename(temporary, path) }
  }

  /// Whether anything has this name, a link to nowhere included. Throws where that cannot be known.
  package static func exists(_ path: String) throws -> Bool {
    try validate(path)
    var status = stat()
    if lstat(path, &status) == 0 { return true }
    let error = failure(errno, "look for", path)
    guard error.code == .notFound else { throw error }
    return false
  }

  /// Returns once the folder's list of names is on the disk.
  package static func synchronize(directory: String) throws {
    // A folder that may be written to but not read cannot be opened, and so cannot be synced.
    if access(directory, R_OK) != 0, errno == EACCES { return }
    let folder = try FileDescriptor.open(directory, flags: O_RDONLY | O_DIRECTORY)
    defer { folder.close() }
    try folder.synchronize()
  }
}

extension Files {
  /// What `path` leads to, if it can be reached.
  package static func status(of path: String) -> stat? {
    var status = stat()
    return stat(path, &status) == 0 ? status : nil
  }

  package static func isInSysfs(_ path: String) -> Bool { enclave_is_in_sysfs(path) }

  /// Takes away whatever a file allows its group and others.
  package static func restrictToOwner(_ path: String) throws {
    guard let mode = status(of: path)?.st_mode, mode & 0o077 != 0 else { return }
    try systemCall("make \(path) private") { chmod(path, mode & 0o700) }
  }
}

extension stat {
  package var isRegularFile: Bool { st_mode & S_IFMT == S_IFREG }
  package var isDirectory: Bool { st_mode & S_IFMT == S_IFDIR }
  package var isSymbolicLink: Bool { st_mode & S_IFMT == S_IFLNK }
  package var isPipeOrSocket: Bool { st_mode & S_IFMT == S_IFIFO || st_mode & S_IFMT == S_IFSOCK }
  var isStream: Bool { st_mode & S_IFMT == S_IFIFO || st_mode & S_IFMT == S_IFCHR }
  package var isCharacterDevice: Bool { st_mode & S_IFMT == S_IFCHR }
}
