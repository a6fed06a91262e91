"""Checks and inputs that use none of this project's Swift."""

import base64
import re
import sqlite3
import struct
from contextlib import closing

import enclave_peer
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

PAYLOAD = b"Pay 10 to account 42"
TOKEN = "1,vvcccccccccb,010203040506," + "5a" * 16


def public_key(machine, name):
    """The point in the key file's TPM2B_PUBLIC."""
    block = (machine / f"home/keys/{name}.pem").read_text().split("-----")[2]
    point = re.search(rb"(?s)\0\x03\0\x10\0 (.{32})\0 (.{32})", base64.b64decode(block))
    return ec.EllipticCurvePublicKey.from_encoded_point(
        ec.SECP256R1(), b"\4" + point[1] + point[2]
    )


def demand_signature(machine, name, signature, payload=PAYLOAD):
    key = public_key(machine, name)
    assert enclave_peer.verify(key, signature, payload), "the signature is wrong"


def demand_jws(machine, name, text):
    """Returns its payload."""
    signed, signature = text.strip().rsplit(b".", 1)
    demand_signature(machine, name, base64.urlsafe_b64decode(signature + b"=="), signed)
    return base64.urlsafe_b64decode(signed.split(b".")[1] + b"==")


def demand_equal(found, expected):
    assert found == expected, f"it gives {found!r:.80}, not {expected!r:.80}"


def is_new(found, old, new):
    assert found in (old, new), f"{found!r:.200} is neither the old state nor the new"
    return found == new


def rows(content, table):
    """The rows of a table in a database's bytes, which SQLite must find sound."""
    if not content:
        return set()
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        demand_equal(database.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
        return set(database.execute(f"SELECT * FROM {table}"))


def otp():
    """The first one-time password of TOKEN."""
    _, public, private, key = TOKEN.split(",")
    block, crc = bytes.fromhex(private) + struct.pack("<H6x", 1), 0xFFFF
    for byte in block:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x8408 if crc & 1 else 0)
    cipher = Cipher(algorithms.AES(bytes.fromhex(key)), modes.ECB()).encryptor()
    digits = cipher.update(block + struct.pack("<H", crc ^ 0xFFFF)).hex()
    return public + digits.translate(
        str.maketrans("0123456789abcdef", "cbdefghijklnrtuv")
    )
