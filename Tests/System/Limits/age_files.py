"""Writes age files of any shape, from the format's specification."""

import base64
import hmac
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from primitives import hkdf, scrypt
from trial import file

VERSION = b"age-encryption.org/v1"
FILE_KEY, CHUNK = bytes(range(16)), 64 << 10
PASSWORD = "--backup-password-file password"
BECH32 = "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L"


def digits(data):
    return base64.b64encode(data).rstrip(b"=")


def stanza(words, key):
    body = ChaCha20Poly1305(key).encrypt(bytes(12), FILE_KEY, None)
    return b"-> %s\n%s\n" % (words, digits(body))


def password_stanza(work_factor=1, can_open=True):
    password, salt = file("password", b"six words").read_bytes(), bytes(16)
    key = scrypt(password, VERSION + b"/scrypt" + salt, work_factor if can_open else 1)
    return stanza(b"scrypt %s %d" % (digits(salt), work_factor), key)


def recovery_stanza(path):
    """To the age identity in a file."""
    text = Path(path).read_text().split("AGE-SECRET-KEY-1")[1][:52]
    bits = "".join(f"{BECH32.index(letter):05b}" for letter in text)
    identity = X25519PrivateKey.from_private_bytes(int(bits[:256], 2).to_bytes(32))
    ephemeral = X25519PrivateKey.generate()
    share, recipient = (
        key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        for key in (ephemeral, identity)
    )
    secret = ephemeral.exchange(identity.public_key())
    key = hkdf(secret, share + recipient, VERSION + b"/X25519")
    return stanza(b"X25519 " + digits(share), key)


def header(stanzas):
    covered = VERSION + b"\n" + stanzas + b"---"
    mac = hmac.digest(hkdf(FILE_KEY, None, b"header"), covered, "sha256")
    return b"%s %s\n" % (covered, digits(mac))


def age_file(stanzas, contents=b"seed"):
    nonce, view = bytes(16), memoryview(contents)
    cipher = ChaCha20Poly1305(hkdf(FILE_KEY, nonce, b"payload"))
    with open("file.age", "wb") as output:
        output.write(header(stanzas) + nonce)
        for number, start in enumerate(range(0, len(view), CHUNK)):
            counter = number.to_bytes(11) + bytes([start + CHUNK >= len(view)])
            output.write(cipher.encrypt(counter, bytes(view[start:][:CHUNK]), None))
    return Path("file.age")
