"""Lines are split at LF alone."""

import base64
import json
from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from scenario import enclave, shell

shell("keys k")
key = serialization.load_pem_public_key(Path("k.pub").read_bytes())
lines = [
    b"",
    b"one",
    b"two\r",
    b"",
    b"\0\xff",
    b"x" * 65_519,
    b"y" * 65_536,
    b"z" * 200_000,
    b"last",
]
for ending in (b"", b"\n"):
    text = b"\n".join(lines) + ending
    signatures = enclave("sign", "-k", "k", "--lines", input=text)
    for line, signature in zip(lines, signatures.splitlines(), strict=True):
        key.verify(
            base64.b64decode(signature, validate=True), line, ec.ECDSA(hashes.SHA256())
        )
    Path("sigs").write_bytes(
        b"\xef\xbb\xbf\r\n" + signatures.replace(b"\n", b"\r\n") + b"\r\n"
    )
    report = enclave(
        "verify", "-k", "k", "--lines", "--signature", "sigs", "--json", input=text
    )
    assert json.loads(report)["signatures"] == len(lines)
assert enclave("sign", "-k", "k", "--lines") == b""
