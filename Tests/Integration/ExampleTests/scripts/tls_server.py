"""Prints its port, demands a certificate from ca.crt of each client, and answers with the names in it."""

import http.server
import ssl


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        names = self.connection.getpeercert()["subjectAltName"]
        body = ",".join(f"{kind}:{name}" for kind, name in names).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        # s_client takes a connection that closes without TLS's own farewell for an error.
        self.connection.unwrap()


tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.crt")
tls.verify_mode = ssl.CERT_REQUIRED
tls.load_cert_chain("ca.crt", "ca.key")
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
