import EnclaveCrypto

/// Refuses what a later release wrote. The message can follow a sentence that names the file.
package func requireKnown<Version: BinaryInteger>(version: Version, upTo latest: Version) throws {
  guard version <= latest else {
    throw EnclaveError(
      .newerFormat, "It has format version \(version), and this release reads up to \(latest).",
      hint: "Upgrade to use it.")
  }
}
