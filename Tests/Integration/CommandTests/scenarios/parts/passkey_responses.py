"""Writes what a browser would, for the examples of `verifier passkey` to read."""

import json
from pathlib import Path

from browser import Authenticator, verifier

token, site = (
    Authenticator(),
    {"site": "bank.example", "origin": "https://bank.example"},
)
for name, ceremony, flag in (
    ("made", token.create, "--account=customer-7"),
    ("login", token.get, "--login"),
):
    options = verifier(
        "passkey",
        "begin",
        "--rp=bank.example",
        *{flag, "--account=customer-7"},
        db="bank.db",
    )
    Path(f"{name}.json").write_text(json.dumps(ceremony(options, **site)))
