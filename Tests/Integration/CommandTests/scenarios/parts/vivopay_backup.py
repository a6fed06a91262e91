"""Writes the backup `b` as VivoPay does, with its password in `words`."""

import hashlib
import os
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

key, nonce = (
    hashlib.sha256("grüß dich".encode()).hexdigest()[:32].encode(),
    os.urandom(12),
)
Path("b").write_bytes(nonce + ChaCha20Poly1305(key).encrypt(nonce, b"hello\n", None))
Path("words").write_text("grüß dich\n")
