"""A certificate authority with an intermediate, and a web server that demands its certificates."""

import datetime
import http.server
import ipaddress
import ssl
import threading

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
HOSTS = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def certificate(subject, public, issuer, issuer_key, is_authority=False):
    def name(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    draft = x509.CertificateBuilder(
        name(issuer),
        name(subject),
        public,
        x509.random_serial_number(),
        now - day,
        now + day,
    ).add_extension(x509.BasicConstraints(is_authority, None), critical=True)
    if not is_authority:
        draft = draft.add_extension(x509.SubjectAlternativeName(HOSTS), critical=False)
    return draft.sign(issuer_key, hashes.SHA256())


class Greeter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        ((_, name),) = self.connection.getpeercert()["subject"][0]
        body = f"Hello, {name}\n".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class QuietServer(http.server.ThreadingHTTPServer):
    def handle_error(self, *_):
        """A browser opens connections that it then drops."""


class Authority:
    """Its root is the file ca.crt."""

    def __init__(self, folder):
        self.folder, self.root_key, self.key = folder, new_key(), new_key()
        by_root = ("root", self.root_key, True)
        self.root = certificate("root", self.root_key.public_key(), *by_root)
        self.intermediate = certificate("issuing", self.key.public_key(), *by_root)
        self.save("ca.crt", self.root)

    def save(self, name, *certificates):
        text = b"".join(each.public_bytes(PEM) for each in certificates)
        (self.folder / name).write_bytes(text)

    def save_key(self, name, key):
        form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        (self.folder / name).write_bytes(key.private_bytes(PEM, *form))

    def issue(self, name, public):
        chain = certificate(name, public, "issuing", self.key), self.intermediate
        self.save(f"{name}.crt", *chain)
        return chain

    def issue_to_server(self):
        key = new_key()
        self.issue("server", key.public_key())
        self.save_key("server.key", key)

    def serve(self, knows_intermediate):
        """Gives the port. A server that does not know the intermediate has to be sent it by the client."""
        self.issue_to_server()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_cert_chain(self.folder / "server.crt", self.folder / "server.key")
        for known in [self.root, *([self.intermediate] if knows_intermediate else [])]:
            tls.load_verify_locations(cadata=known.public_bytes(PEM).decode())
        server = QuietServer(("127.0.0.1", 0), Greeter)
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.server_port
