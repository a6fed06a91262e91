"""What the writers of age and vault files share."""

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt


def hkdf(secret, salt, info):
    return HKDF(SHA256(), 32, salt, info).derive(secret)


def scrypt(password, salt, work_factor):
    return Scrypt(salt, 32, 1 << work_factor, 8, 1).derive(password)


def sized(value):
    return len(value).to_bytes(4) + value


def fields(*values):
    """The tags count from 1."""
    return b"".join(
        bytes([tag]) + len(value).to_bytes(2) + value
        for tag, value in enumerate(values, 1)
    )
