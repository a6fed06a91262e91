import EnclaveCoding
import EnclaveCrypto
import Glibc

extension Files {
  /// The path from the root. Links and `..` stay as they are, since only the kernel knows where they lead.
  package static func absolute(_ path: String) throws -> String {
    try validate(path)
    var parts = components(of: path)
    if path.utf8.first != slash {
      guard let current = getcwd(nil, 0) else { throw EnclaveError.system(errno, "find the current folder") }
      defer { free(current) }
      parts = components(of: String(cString: current)) + parts
    }
    return "/" + parts.joined(separator: "/")
  }

  /// The folder that holds `path`.
  package static func parent(of path: String) -> String {
    let rest = components(of: path).dropLast().joined(separator: "/")
    if path.utf8.first == slash { return "/" + rest }
    return rest.isEmpty ? "." : rest
  }

  /// C would read a path only as far as its first NUL, and so reach another file.
  static func validate(_ path: String) throws {
    guard !path.isEmpty else {
      throw EnclaveError(
        .invalidArgument, "The path is empty.", hint: "If it comes from a variable, check that the variable is set.")
    }
    guard !path.utf8.contains(0) else {
      throw EnclaveError(
        .invalidArgument, "The path \(path.printable) holds a NUL character.", hint: "Remove that character.")
    }
  }

  /// The error for a path that could not be reached. A link to nowhere is no definite absence: its disk may be
  /// unmounted, and whoever took it for one might make a new key in place of the old.
  static func failure(_ code: Int32, _ verb: String, _ path: String) -> EnclaveError {
    guard code == ENOENT else { return .system(code, "\(verb) \(path)") }
    var nearest = path
    var status = stat()
    while lstat(nearest, &status) != 0, nearest != parent(of: nearest) { nearest = parent(of: nearest) }
    guard status.isSymbolicLink, stat(nearest, &status) != 0 else {
      return EnclaveError(.notFound, "There is no file or folder \(path.printable).", hint: "Check the path.")
    }
    return EnclaveError(
      .inputOutput, "Could not \(verb) \(path.printable): the link \(nearest.printable) leads nowhere.",
      hint: "Mount or restore what it points to, or remove the link.")
  }

  /// Where a symbolic link points, as a path that works from the current folder; nil for anything else.
  static func target(ofLink path: String) -> String? {
    var buffer = [UInt8](repeating: 0, count: Int(PATH_MAX))
    let length = buffer.withUnsafeMutableBytes { bytes in
      bytes.baseAddress.map { readlink(path, $0.assumingMemoryBound(to: CChar.self), bytes.count) } ?? -1
    }
    guard length > 0 else { return nil }
    let target = String(decoding: buffer.prefix(length), as: UTF8.self)
    return buffer.first == slash ? target : parent(of: path) + "/" + target
  }

  /// Follows the last component's links, and stops at the name of a descriptor.
  static func followingLinks(_ path: String) -> String {
    var path = path
    for _ in 0..<mostLinks {
      guard descriptorNumber(of: path) == nil, let target = target(ofLink: path) else { break }
      path = target
    }
    return path
  }

  /// The 3 of /dev/fd/3, however its folder is spelled.
  static func descriptorNumber(of path: String) -> Int32? {
    if let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].firstIndex(of: path) {
      return Int32(exactly: standard)
    }
    guard let number = components(of: path).last.flatMap({ Int32($0) }) else { return nil }
    let folders = ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"].map(resolved)
    return folders.contains(resolved(parent(of: path))) ? number : nil
  }

  /// Whether `path`, or what it links to, is `folder` or lies below it. Neither has to exist.
  package static func isInside(_ path: String, folder: String) -> Bool {
    let folder = components(of: resolved(folder))
    return [resolved(parent(of: path)), resolved(followingLinks(path))].contains {
      components(of: $0).starts(with: folder)
    }
  }

  /// Whether writing one path would replace the other. Neither has to exist.
  package static func isSamePlace(_ first: String, _ second: String) -> Bool {
    resolved(followingLinks(first)) == resolved(followingLinks(second))
  }

  /// The path without links, as far as it exists.
  package static func resolved(_ path: String) -> String {
    var existing = components(of: path)
    var missing: [String] = []
    let start = path.utf8.first == slash ? "/" : "./"
    while true {
      if let real = realpath(start + existing.joined(separator: "/"), nil) {
        defer { free(real) }
        return ([String(cString: real)] + missing.reversed()).joined(separator: "/")
      }
      guard errno != ENAMETOOLONG, let last = existing.popLast() else { return path }
      missing.append(last)
    }
  }

  /// A name that nobody else has taken or can guess.
  package static func randomName() -> String { String(UInt64.random(in: 1 << 63 ... .max), radix: 36) }

  static func temporaryName(beside path: String) -> String { "\(parent(of: path))/.enclave-\(randomName()).tmp" }

  static func isTemporaryName(_ name: String) -> Bool {
    name.hasPrefix(".enclave-") && name.hasSuffix(".tmp") && name.utf8.count == 26
  }

  private static let mostLinks: Int = 40
  static let slash: UInt8 = UInt8(ascii: "/")

  // By bytes, as a slash and a combining mark after it are one Character.
  private static func components(of path: String) -> [String] {
    path.utf8.split(separator: slash).map { String(decoding: $0, as: UTF8.self) }.filter { $0 != "." }
  }
}
