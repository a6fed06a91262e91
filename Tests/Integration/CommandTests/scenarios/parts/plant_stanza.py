"""plant_stanza.py WALLET IDENTITY: adds a stanza to the header, and mends its MAC."""

import base64
import hmac
import sys
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import x25519
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

wallet = Path(sys.argv[1])
header, rest = wallet.read_bytes().split(b"\n--- ", 1)
digits = Path(sys.argv[2]).read_text().split()[-1].lower().rsplit("1", 1)[1][:52]
bits = "".join(
    f"{'qpzry9x8gf2tvdw0s3jn54khce6mua7l'.index(digit):05b}" for digit in digits
)
identity = x25519.X25519PrivateKey.from_private_bytes(int(bits[:256], 2).to_bytes(32))
recipient = identity.public_key().public_bytes(
    serialization.Encoding.Raw, serialization.PublicFormat.Raw
)

for stanza in header.split(b"\n-> X25519 ")[1:]:
    share, body = (base64.b64decode(line + b"=") for line in stanza.split(b"\n")[:2])
    agreed = identity.exchange(x25519.X25519PublicKey.from_public_bytes(share))
    wrapping = HKDF(
        hashes.SHA256(), 32, share + recipient, b"age-encryption.org/v1/X25519"
    ).derive(agreed)
    try:
        file_key = ChaCha20Poly1305(wrapping).decrypt(bytes(12), body, None)
    except InvalidTag:
        continue

header += b"\n-> X25519 " + b"A" * 43 + b"\n" + b"A" * 43 + b"\n---"
tag = hmac.digest(
    HKDF(hashes.SHA256(), 32, None, b"header").derive(file_key), header, "sha256"
)
wallet.write_bytes(header + b" " + base64.b64encode(tag)[:43] + rest[43:])
