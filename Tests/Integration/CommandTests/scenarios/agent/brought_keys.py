"""A confined socket takes no key file but a named wallet's, to open it with, and gives none out."""

import base64
import json
from pathlib import Path

from own_protocol import AGREE, KEYS, LIST, SIGN, ask, connect, outcome
from scenario import enclave, shell

shell(
    "keys k; with_wallet; echo x | enclave secret set --service s --account a --group g"
)
thumbprint = json.loads(enclave("wallet", "show", "w", "--json"))["thumbprint"]
shell(f"serve open; serve confined -k k --group g --wallet={thumbprint}")
unconfined, confined = connect("open"), connect("confined")

stanza = Path("w").read_bytes().split(b"-> enclave-ecies-v1\n")[1].split(b"\n-")[0]
body = base64.b64decode(stanza + b"==")
wallet_key = body[4 : 4 + int.from_bytes(body[:4], "big")]
[stored], _ = ask(unconfined, KEYS, {})
signature, agreement = {6: bytes(32)}, {7: stored[2]}

assert outcome(unconfined, SIGN, {3: stored[3]} | signature) == "ok"
assert outcome(confined, SIGN, {3: stored[3]} | signature) == "policy-not-met"
assert outcome(confined, AGREE, {3: stored[3]} | agreement) == "policy-not-met"
assert outcome(confined, AGREE, {3: wallet_key} | agreement) == "ok"
assert outcome(confined, SIGN, {3: wallet_key} | signature) == "policy-not-met"

for kind in KEYS, LIST:
    [whole], [described] = ask(unconfined, kind, {})[0], ask(confined, kind, {})[0]
    assert outcome(unconfined, AGREE, {3: whole[3]} | agreement) == "ok"
    assert outcome(unconfined, AGREE, {3: described[3]} | agreement) != "ok"
assert shell("tpm_property LOCKOUT_COUNTER") == b"0\n"
