"""Writes vault files from docs/reference/formats.md, where the command would take too long or refuse."""

import hashlib
import hmac
import os
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from primitives import fields, hkdf, scrypt, sized
from trial import file

PASSPHRASE = "--passphrase-file passphrase"


def derive(key, purpose, salt=None):
    return hkdf(key, salt, b"enclave-vault " + purpose)


def add_record(work_factor=1, ancestors=0, vault="vault", can_open=True):
    secret = file("passphrase", b"six words").read_bytes()
    salt, older = os.urandom(32), b"".join(n.to_bytes(32) for n in range(ancestors))
    heading = b"enclave-vault-record\0\1" + sized(
        fields(bytes(8), b"", salt, work_factor.to_bytes(4), older)
    )
    stretched = scrypt(secret, salt, work_factor if can_open else 1)
    wrapping = AESGCM(derive(derive(stretched, b"key"), b"ancestors", salt))
    record = heading + wrapping.encrypt(bytes(12), older, heading)
    record += hmac.digest(derive(stretched, b"check"), record, "sha256")
    Path(vault, "records").mkdir(parents=True, exist_ok=True)
    file(f"{vault}/records/{hashlib.sha256(record).hexdigest()}.record", record)
    return hashlib.sha256(record).digest(), derive(stretched, b"key")


def add_first_revision(record, key, name):
    note = hmac.digest(derive(key, b"note"), name, "sha256")
    salt, parts = os.urandom(32), {b"name": bytes(8) + name, b"body": b"text"}
    lengths = [len(part).to_bytes(4) for part in parts.values()]
    heading = b"enclave-vault-revision\0\1" + sized(
        fields(record, note, os.urandom(16), b"", b"\0", salt, *lengths)
    )
    revision = heading + b"".join(
        AESGCM(derive(key, purpose, salt)).encrypt(bytes(12), part, heading)
        for purpose, part in parts.items()
    )
    folder = Path("vault/notes", note.hex())
    folder.mkdir(parents=True, exist_ok=True)
    return file(folder / f"{hashlib.sha256(revision).hexdigest()}.revision", revision)
