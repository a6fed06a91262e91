"""Reads the note "todo" of the vault v, from the documented format alone."""

import hashlib
import hmac
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF


def derive(key, purpose, salt=None):
    return HKDF(hashes.SHA256(), 32, salt, b"enclave-vault " + purpose).derive(key)


def split(path, label):
    data = path.read_bytes()
    assert hashlib.sha256(data).hexdigest() == path.stem and data.startswith(
        label + b"\0\1"
    )
    at = len(label) + 6
    end, fields = at + int.from_bytes(data[at - 4 : at], "big"), {}
    while at < end:
        length = int.from_bytes(data[at + 1 : at + 3], "big")
        fields[data[at]], at = data[at + 3 : at + 3 + length], at + 3 + length
    return fields, data[:end], data[end:]


fields, heading, rest = split(
    next(Path("v/records").iterdir()), b"enclave-vault-record"
)
stretched = hashlib.scrypt(
    b"one", salt=fields[3], n=1 << int.from_bytes(fields[4], "big"), r=8, p=1, dklen=32
)
assert (
    hmac.digest(derive(stretched, b"check"), heading + rest[:-32], "sha256")
    == rest[-32:]
)
key = derive(stretched, b"key")
folder = Path("v/notes") / hmac.digest(derive(key, b"note"), b"todo", "sha256").hex()
fields, heading, rest = split(next(folder.iterdir()), b"enclave-vault-revision")
at = int.from_bytes(fields[7], "big") + 16


def decrypt(purpose, sealed):
    return AESGCM(derive(key, purpose, fields[6])).decrypt(bytes(12), sealed, heading)


print(decrypt(b"name", rest[:at])[8:], decrypt(b"body", rest[at:]))
