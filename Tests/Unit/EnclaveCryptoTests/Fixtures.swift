import EnclaveCrypto
import EnclaveTestSupport
import FoundationEssentials
import Glibc
import Testing

let oracle = [python, repositoryRoot + "/Tests/Unit/EnclaveCryptoTests/pyca_oracle.py"]
let examplePeer = [python, repositoryRoot + "/Examples/python/enclave_peer.py"]
let payload = Data("payload".utf8)

func bytes(_ hex: String) throws -> Data { Data(try #require([UInt8](hex: hex))) }

func text(_ data: Data) -> String { String(decoding: data, as: UTF8.self) }

func softwareKey(_ scalar: String) throws -> SoftwareP256Key { try SoftwareP256Key(scalar: SecretBytes(bytes(scalar))) }

extension ContiguousBytes {
  var revealed: String { withUnsafeBytes { $0.hex } }
}

/// The output of a program that must succeed.
@discardableResult
func output(of arguments: [String], input: Data = Data(), in folder: Scratch? = nil) throws -> Data {
  let result = try run(arguments, input: input, directory: folder?.path)
  try #require(result.status == 0, "\(arguments): \(result.errors)")
  return result.output
}

/// A folder in which pyca/cryptography has written one key in every form.
struct ExportedKey {
  let folder: Scratch
  let key: SoftwareP256Key

  init(scalar: String = "5f1c9e0b7a3d48e2b6c1d09f83a4e7125c6b3d8f90a1e2c47b5d6f8091a2b3c4") throws {
    (folder, key) = (try Scratch(), try softwareKey(scalar))
    try output(of: oracle + ["export", scalar, folder.path])
  }

  subscript(name: String) -> Data { get throws { try folder.read(name) } }

  @discardableResult
  func shell(_ script: String, input: Data = Data()) throws -> Data {
    try output(of: ["sh", "-ec", script], input: input, in: folder)
  }
}

/// Text as editors, mail and PowerShell leave it.
func variations(ofText clean: String) -> [Data] {
  let windows = clean.split(separator: "\n").joined(separator: "\r\n") + "\r\n"
  let units = Array(("\u{feff}" + windows).utf16)
  return [clean, clean + "\n", windows, "\u{feff}" + windows, "\n \n\t" + clean + " \n\n"].map { Data($0.utf8) } + [
    units.map(\.littleEndian).withUnsafeBytes { Data($0) }, units.map(\.bigEndian).withUnsafeBytes { Data($0) },
  ]
}

/// Bytes as they are, and as other programs encode them.
func variations(ofBinary binary: Data) throws -> [Data] {
  let folder = try Scratch()
  let encodings = text(try output(of: strictShell(part("encodings.sh")), input: binary, in: folder)).split(
    separator: "|")
  try #require(encodings.count == 9)
  return withExtendedLifetime(folder) { [binary] + encodings.flatMap { variations(ofText: String($0)) } }
}

/// Whether libcrypto has no error waiting on this thread, where it would confuse the next caller.
func errorQueueIsEmpty() throws -> Bool {
  let peek = unsafeBitCast(try #require(dlsym(nil, "ERR_peek_error")), to: (@convention(c) () -> UInt).self)
  return peek() == 0
}

@discardableResult
func expectRefusal(
  _ code: EnclaveError.Code = .malformedInput, saying words: String, sourceLocation: SourceLocation = #_sourceLocation,
  _ body: () throws -> Any
) throws -> EnclaveError {
  let error = try #require(throws: EnclaveError.self, "\(words)", sourceLocation: sourceLocation) { _ = try body() }
  #expect(error.code == code, sourceLocation: sourceLocation)
  #expect(error.description.contains(words), sourceLocation: sourceLocation)
  #expect(try errorQueueIsEmpty(), sourceLocation: sourceLocation)
  return error
}
