import EnclaveTestSupport
import EnclaveTesting
import Testing

/// Every ordinary way to write a key, a signature or a ciphertext reads as the clean one does.
struct InputFormTests {
  /// Python that gives each text encoding of some bytes, in each of the shapes that mail and editors leave it in.
  static let forms = """
    def untidy(text):
        return [text, b"\\xef\\xbb\\xbf" + text.replace(b"\\n", b"\\r\\n"), b"\\n\\n" + text + b"\\n\\n"]
    def forms(data):
        texts = [data.hex().encode(), data.hex().upper().encode(), base64.b64encode(data),
                 base64.urlsafe_b64encode(data).rstrip(b"=")]
        wrapped = [b"".join(text[i:i + 20] + b"\\n" for i in range(0, len(text), 20)) for text in texts]
        return [data, *texts, *(untidy(b"\\n" + text + b"\\n")[1] for text in wrapped)]

    """

  @Test func publicKeys() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok(
      """
      enclave sign -k k message -o sig
      openssl ecparam -name prime256v1 -genkey -noout -out issuer.key
      openssl x509 -new -subj /CN=k -key issuer.key -force_pubkey k.pub -out certificate.pem
      openssl x509 -in certificate.pem -outform der -out certificate.der
      """)
    try bench.python(
      Self.forms + """
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
        key = serialization.load_pem_public_key(Path("k.pub").read_bytes())
        point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        x, y = (base64.urlsafe_b64encode(half).rstrip(b"=").decode() for half in (point[1:33], point[33:]))
        jwk = {"kty": "EC", "crv": "P-256", "x": x, "y": y}
        ssh = key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
        written = {
            "pem": key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo),
            "der": key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo),
            "x963": point,
            "compressed": key.public_bytes(Encoding.X962, PublicFormat.CompressedPoint),
            "ssh": ssh + b" k (software)\\n",
        }
        for name, expected in written.items():
            assert enclave("key", "public", "k", "--format", name) == expected, name
        assert json.loads(enclave("key", "public", "k", "--format", "jwk")).items() >= jwk.items()
        binaries = [written["der"], point, written["compressed"], point[1:], Path("certificate.der").read_bytes()]
        texts = [written["pem"], written["ssh"],
                 json.dumps(jwk, indent=2).encode(), Path("certificate.pem").read_bytes()]
        for form in sum(map(forms, binaries), []) + sum(map(untidy, texts), []):
            enclave("verify", "--public-key", "-", "--signature", "sig", "message", input=form)
        """)
  }

  @Test func signatures() throws {
    try Workbench(keys: "k").python(
      Self.forms + """
        der = enclave("sign", "-k", "k", "message")
        raw = b"".join(half.to_bytes(32, "big") for half in utils.decode_dss_signature(der))
        for form in forms(der) + forms(raw):
            enclave("verify", "-k", "k", "--signature", "-", "message", input=form)
        """)
  }

  @Test func ciphertexts() throws {
    try Workbench(keys: "k").python(
      Self.forms + """
        plain = b"\\xef\\xbb\\xbf\\r\\n6869 \\0\\xff\\r\\n\\n"
        for form in forms(enclave("encrypt", "-k", "k", input=plain)):
            assert enclave("decrypt", "-k", "k", input=form) == plain, form
        for name, decode in {"hex": base64.b16decode, "base64": base64.b64decode}.items():
            plain *= 200
            line = enclave("encrypt", "-k", "k", "--encoding", name, input=plain).removesuffix(b"\\n")
            assert enclave("decrypt", "-k", "k", input=decode(line.upper() if name == "hex" else line)) == plain
        """)
  }

  @Test func aMessageIsTakenByteForByte() throws {
    let bench = try Workbench(keys: "k")
    try bench.ok("enclave sign -k k message -o sig")
    for variant in [#"hello"#, #"hello\r\n"#, #"\xef\xbb\xbfhello\n"#] {
      try bench.refuses("printf '\(variant)' | enclave verify -k k --signature sig", 1, "does not match")
    }
  }
}
