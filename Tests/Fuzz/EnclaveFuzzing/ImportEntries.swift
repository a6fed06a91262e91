import EnclaveCoding
import EnclaveCrypto
import EnclaveKeychain
import EnclavePKI
import EnclaveSystem
import FoundationEssentials

@testable import EnclaveWallet

/// Files that other programs wrote: VivoPay's backups, `.env` files and revocation lists.
struct ImportEntries {
  private let home: ScratchHome

  init() throws { home = try ScratchHome() }

  func all() throws -> [FuzzEntry] { try [vivoPay(), dotenv(), revocationList()] }

  private func vivoPay() throws -> FuzzEntry {
    let (password, words, nonce) = (SecretBytes("sesame"), "twelve words".octets, [UInt8](filler: 1, 12))
    let key = try TextEncoding.hex.encode(secret: HashAlgorithm.sha256.hash(secret: password).prefix(16))
    let sealed = try nonce + ChaCha20Poly1305(key: key).seal(words, nonce: nonce)
    return FuzzEntry("VivoPay backup", seeds: [sealed, sealed.hex.octets, TextEncoding.base64.string(sealed).wide]) {
      input in
      try home.write(input, to: "backup")
      let file = try FileDescriptor.open("\(home.enclave.home)/backup")
      defer { file.close() }
      guard let opened = try VivoPayBackup(file).open(password: password) else { throw unfitInput }
      try demand("only what was sealed opens") { opened.octets == words }
    }
  }

  private func dotenv() -> FuzzEntry {
    let seed = "# note\r\nexport A=1 # one\nB='two\nlines'\nC=\"two words\"\n\nD=\n"
    return FuzzEntry(".env file", seeds: [seed.octets]) { input in
      let variables = try Dotenv.variables(in: SecretBytes(input))
      try demand("each variable has a name") {
        variables.allSatisfy { !$0.name.isEmpty && $0.name.printable == $0.name }
      }
    }
  }

  private func revocationList() throws -> FuzzEntry {
    let authority = try SampleAuthority()
    let anchors = try TrustAnchors(Certificate.sequence(in: authority.root()))
    let leaf = Certificate.sequence(
      in: try authority.signing(SampleAuthority.endorsements(of: Samples().key.publicKey)[0]))[0]
    return FuzzEntry("revocation list", seeds: [SampleAuthority.revocations]) { input in
      let der = try authority.signing(input)
      let text = PEMBlock(label: "X509 CRL", bytes: der).text.octets
      let lists = try RevocationList.all(in: Data(input.count % 2 == 0 ? der : text), describedAs: "it")
      let verdict = anchors.verify(leaf, through: [], at: SampleAuthority.time, lists: lists)
      try demand("a list bears only on its own issuer's certificates") {
        if case .trusted = verdict {
          input != SampleAuthority.revocations
        } else {
          input.firstRange(of: "root".octets) != nil || lists[0].covers(leaf)
        }
      }
    }
  }
}
