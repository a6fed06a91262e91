"""The text forms of messages and signed requests."""

import base64
import hashlib
import json

from cryptography.hazmat.primitives.asymmetric import utils


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def signing_input(header: dict, payload: bytes) -> str:
    return f"{encode(json.dumps(header).encode())}.{encode(payload)}"


def raw_signature(der: bytes) -> bytes:
    return b"".join(n.to_bytes(32, "big") for n in utils.decode_dss_signature(der))
