import EnclaveTestSupport
import EnclaveTesting
import Testing

@Suite struct RecipeTests {
  /// A certificate authority, and a server that demands a client's certificate and says whose it got.
  /// Its key is Ed25519, which tpm2-openssl leaves alone: checking another kind takes more slots than a bare swtpm has.
  static let server = """
    new() { openssl req -x509 -newkey ed25519 -nodes -subj /CN=$1 -keyout $1.key -out $1.crt; }
    new ca; openssl x509 -req -in client.csr -CA ca.crt -CAkey ca.key -copy_extensions copy -out client.crt
    mkfifo port; /usr/bin/python3 -c '
    import socket, ssl
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.crt")
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain("ca.crt", "ca.key")
    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(100)
    print(listener.getsockname()[1], flush=True)
    peer = tls.wrap_socket(listener.accept()[0], server_side=True)
    peer.recv(100)
    peer.sendall(repr(peer.getpeercert()["subjectAltName"]).encode())
    peer.unwrap()
    ' > port &
    read -r number < port; SERVER=127.0.0.1:$number

    """

  @Test(.softwareTPM) func theRecipesWork() throws {
    let shell = try UserShell(environment: SoftwareTPM.current.environment)
    let blocks = try Document("docs/recipes.md").blocks("sh")
    try #require(blocks.count == 5)
    let script = blocks[..<3].joined() + Self.server + blocks[3...].joined()
    #expect(try shell(script).succeeded().text == Document.promisedOutput(of: script))
    #expect(try shell.folder.text("answer") == "(('DNS', 'billing.example'),)")

    let job = """
      env -i PATH="$PATH" $(env | grep ^ENCLAVE_) setsid -w ./sign-report body.json <&-
      openssl dgst -sha256 -verify service.pem -signature body.json.sig body.json
      """
    #expect(try shell(job).succeeded().text == "Verified OK\n")
  }
}
