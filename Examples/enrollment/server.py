#!/usr/bin/env python3
"""A server that enrols TPM keys and takes their signed requests.

    server.py --db registry.sqlite --roots roots.pem

`enclave verifier` does every check, and needs no TPM. This listens on the loopback
interface and prints its address. To serve other machines, put a TLS proxy in front of
it, and give the proxy's address as --origin.
"""

from __future__ import annotations

import argparse
import base64
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from passkeys import Passkeys
from verifier import JSON, TIMEOUT_SECONDS, Rejection, Verifier

# Room for the largest enrollment request, 64 KiB, inside a signed request.
BODY_LIMIT = 128 * 1024
PAGE = {"/": ("page.html", "text/html"), "/page.js": ("page.js", "text/javascript")}
POLICY = "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'"


@dataclass(frozen=True)
class Service:
    """The endpoints. The audience of each is its own URL."""

    verifier: Verifier
    roots: str
    origin: str
    require: str | None
    passkeys: Passkeys

    def endpoint(self, path: str) -> Callable[[bytes], JSON] | None:
        return {
            "/enroll": self.enroll,
            "/renew": self.renew,
            "/accept": self.accept,
            "/login": self.login,
            "/transaction": self.transaction,
        }.get(path) or self.passkeys.endpoint(path)

    def enroll(self, request: bytes) -> JSON:
        """Challenge a key. An OTP in the request, or a passkey with its PIN, says whose it is."""
        return self.verifier(
            request, "challenge", f"--roots={self.roots}", "--require-verification"
        )

    def renew(self, signed: bytes) -> JSON:
        """Challenge an enrolled key, which has signed its own enrollment request."""
        sender = self.check(signed, "/renew")
        challenge = self.verifier(
            base64.b64decode(sender["payload"]),
            "challenge",
            f"--roots={self.roots}",
            f"--account={sender['account']}",
        )
        # Or else one signature could enrol another key, which outlives a revocation.
        if challenge["key"] != sender["enrollment"]:
            raise Rejection(HTTPStatus.FORBIDDEN, "not-the-same-key")
        return challenge

    def accept(self, response: bytes) -> JSON:
        """Finish an enrollment or a renewal."""
        flags = [f"--audience={self.origin}/accept"]
        if self.require is not None:
            flags.append(f"--require={self.require}")
        enrollment = self.verifier(response, "accept", *flags)
        return {name: enrollment[name] for name in ("account", "id", "expires")}

    def login(self, signed: bytes) -> JSON:
        """Take a signature alone. An application would start a session here."""
        return {"account": self.check(signed, "/login")["account"]}

    def transaction(self, signed: bytes) -> JSON:
        """Take a signature and an OTP. An application would carry out the order."""
        sender = self.check(signed, "/transaction", "--require-otp")
        order = base64.b64decode(sender["payload"]).decode(errors="replace")
        return {"account": sender["account"], "done": order}

    def check(self, signed: bytes, path: str, *flags: str) -> JSON:
        return self.verifier(signed, "check", f"--audience={self.origin}{path}", *flags)


class Server(ThreadingHTTPServer):
    service: Service


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = TIMEOUT_SECONDS

    def do_GET(self) -> None:
        if self.path not in PAGE:
            return self.send_error(HTTPStatus.NOT_FOUND)
        name, kind = PAGE[self.path]
        self.send(HTTPStatus.OK, kind, Path(__file__).with_name(name).read_bytes())

    def do_POST(self) -> None:
        try:
            body = self.read_body()
            endpoint = self.server.service.endpoint(self.path)
            if endpoint is None:
                raise Rejection(HTTPStatus.NOT_FOUND, "no-such-endpoint")
            status, answer = HTTPStatus.OK, endpoint(body)
        except Rejection as rejection:
            status, answer = rejection.status, {"reason": rejection.reason}
        except (OSError, subprocess.TimeoutExpired) as error:
            self.log_error("%s", error)
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            answer = {"reason": "server-error"}
        self.send(status, "application/json", json.dumps(answer).encode() + b"\n")

    def send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def read_body(self) -> bytes:
        try:
            length = int(self.headers.get("Content-Length", ""))
        except ValueError:
            length = -1
        if length < 0:
            raise Rejection(HTTPStatus.LENGTH_REQUIRED, "length-required")
        if length > BODY_LIMIT:
            raise Rejection(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too-large")
        return self.rfile.read(length)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--db", required=True, help="the registry")
    parser.add_argument("--roots", required=True, help="TPM makers' certificates")
    parser.add_argument("--require", help="rules that a key must have, like passcode")
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--origin", help="the address that clients use")
    parser.add_argument(
        "--invite",
        action="append",
        default=[],
        metavar="ACCOUNT",
        help="print a link that registers one passkey",
    )
    options = parser.parse_args()

    with Server(("127.0.0.1", options.port), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        # Never from the Host header, which would let a client choose the audience.
        origin = (options.origin or address).rstrip("/")
        # Browsers make no passkey for a bare IP address.
        page = origin.replace("//127.0.0.1", "//localhost")
        verifier = Verifier(options.db)
        passkeys = Passkeys(verifier, options.roots, page)
        server.service = Service(
            verifier, options.roots, origin, options.require, passkeys
        )
        print(address, *map(passkeys.invite, options.invite), sep="\n", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"server.py: {error}")
