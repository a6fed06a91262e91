"""The endpoints of the page, where a passkey approves machines and revokes keys."""

import json
import secrets
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import urlsplit

from verifier import JSON, Rejection, Verifier

LIFETIME_SECONDS = 600
MOST_WAITING = 100


@dataclass
class Machine:
    """One that waits for its owner's approval."""

    account: str
    request: bytes
    thumbprint: str
    challenge: JSON | None = None
    asked: float = field(default_factory=time.monotonic)


class Passkeys:
    def __init__(self, verifier: Verifier, roots: str, origin: str) -> None:
        self.verifier, self.roots, self.origin = verifier, roots, origin
        self.site = f"--rp={urlsplit(origin).hostname}"
        self.lock = threading.Lock()
        # Each of these is filed under a secret that only its holder has.
        self.invitations: dict[str, str] = {}
        self.sessions: dict[str, tuple[str, float]] = {}
        self.machines: dict[str, Machine] = {}

    def invite(self, account: str) -> str:
        """An application would let a user who has logged in register."""
        secret = secrets.token_urlsafe()
        self.invitations[secret] = account
        return f"{self.origin}/#{secret}"

    def endpoint(self, path: str) -> Callable[[bytes], JSON] | None:
        handler = {
            "/passkey/register": self.register,
            "/passkey/login": self.login,
            "/keys": self.keys,
            "/approve": self.approve,
            "/revoke": self.revoke,
            "/ask": self.ask,
            "/wait": self.wait,
        }.get(path)
        if handler is None:
            return None

        def serve(body: bytes) -> JSON:
            with self.lock:
                try:
                    return handler(json.loads(body))
                except (ValueError, KeyError, TypeError):
                    raise Rejection(HTTPStatus.BAD_REQUEST, "malformed") from None

        return serve

    # Each ceremony is called twice: for its options, and then with the browser's `credential`.

    def register(self, message: JSON) -> JSON:
        account = self.invitations.get(message["invitation"])
        if account is None:
            raise Rejection(HTTPStatus.FORBIDDEN, "not-invited")
        if "credential" not in message:
            return self.begin(b"", f"--account={account}")
        session = self.finish("register", message, f"--account={account}")
        del self.invitations[message["invitation"]]
        return session

    def login(self, message: JSON) -> JSON:
        if "credential" not in message:
            return self.begin(b"", "--login")
        return self.finish("check", message)

    def approve(self, message: JSON) -> JSON:
        account = self.account(message)
        machine = self.waiting(account)[message["id"]]
        if "credential" not in message:
            return self.begin(machine.request, "--enrollment=-", f"--account={account}")
        with tempfile.NamedTemporaryFile("w") as assertion:
            json.dump(message["credential"], assertion)
            assertion.flush()
            machine.challenge = self.verifier(
                machine.request,
                "challenge",
                f"--roots={self.roots}",
                f"--account={account}",
                f"--assertion={assertion.name}",
                "--require-verification",
            )
        return {}

    def begin(self, request: bytes, *flags: str) -> JSON:
        return self.verifier(
            request, "passkey", "begin", self.site, "--require-verification", *flags
        )

    def finish(self, step: str, message: JSON, *flags: str) -> JSON:
        credential = json.dumps(message["credential"]).encode()
        passkey = self.verifier(
            credential, "passkey", step, self.site, f"--origin={self.origin}", *flags
        )
        secret = secrets.token_urlsafe()
        self.sessions[secret] = passkey["account"], time.monotonic()
        return {"session": secret}

    def account(self, message: JSON) -> str:
        account, began = self.sessions.get(message["session"], ("", 0))
        if not account or time.monotonic() - began > LIFETIME_SECONDS:
            raise Rejection(HTTPStatus.FORBIDDEN, "not-logged-in")
        return account

    def keys(self, message: JSON) -> JSON:
        account = self.account(message)
        listing = self.verifier(b"", "list", f"--account={account}")
        kinds = {
            "enrollments": "Machine",
            "passkeys": "Passkey",
            "tokens": "YubiKey OTP",
        }
        keys = [
            {
                "kind": kind,
                "id": key["id"],
                "state": key.get("state", "revoked" if key["revoked"] else "active"),
            }
            for member, kind in kinds.items()
            for key in listing[member]
        ]
        return {
            "account": account,
            "keys": keys,
            "waiting": list(self.waiting(account)),
        }

    def revoke(self, message: JSON) -> JSON:
        if message["id"] not in [key["id"] for key in self.keys(message)["keys"]]:
            raise Rejection(HTTPStatus.FORBIDDEN, "not-yours")
        return self.verifier(b"", "revoke", "--", message["id"])

    # The machine's side.

    def ask(self, message: JSON) -> JSON:
        """Anyone may ask, so the owner has to compare the thumbprint."""
        self.forget_old_machines()
        if len(self.machines) >= MOST_WAITING:
            raise Rejection(HTTPStatus.TOO_MANY_REQUESTS, "too-many-waiting")
        request, ticket = (
            json.dumps(message["request"]).encode(),
            secrets.token_urlsafe(),
        )
        thumbprint = self.begin(request, "--enrollment=-")["enrollment"]
        self.machines[ticket] = Machine(message["account"], request, thumbprint)
        return {"ticket": ticket, "key": thumbprint}

    def wait(self, message: JSON) -> JSON:
        self.forget_old_machines()
        if message["ticket"] not in self.machines:
            raise Rejection(HTTPStatus.FORBIDDEN, "not-approved")
        return self.machines[message["ticket"]].challenge or {}

    def waiting(self, account: str) -> dict[str, Machine]:
        self.forget_old_machines()
        return {
            each.thumbprint: each
            for each in self.machines.values()
            if each.account == account and not each.challenge
        }

    def forget_old_machines(self) -> None:
        oldest = time.monotonic() - LIFETIME_SECONDS
        self.machines = {
            ticket: each
            for ticket, each in self.machines.items()
            if each.asked > oldest
        }
