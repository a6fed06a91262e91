"""What pyca/cryptography makes of things, for the tests to compare against.

It shares no code with the example peer, so that the two cannot share a mistake.
Bytes in arguments are hex.
"""

from __future__ import annotations

import base64
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)


def private_key(scalar: str) -> ec.EllipticCurvePrivateKey:
    return ec.derive_private_key(int(scalar, 16), ec.SECP256R1())


def hash_named(name: str) -> hashes.HashAlgorithm:
    function: hashes.HashAlgorithm = getattr(hashes, name.upper())()
    return function


def decrypt(scalar: str, name: str, *paths: str) -> None:
    """Replace each file with its plaintext."""
    function = hash_named(re.findall(r"SHA\d+", name)[0])
    for path in map(Path, paths):
        message = path.read_bytes()
        point, body, tag = message[:65], message[65:-16], message[-16:]
        sender = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        secret = private_key(scalar).exchange(ec.ECDH(), sender)
        length = 32 if "VariableIV" in name else 16
        derived = X963KDF(function, length, point).derive(secret).ljust(32, b"\0")
        mode = modes.GCM(derived[16:], tag)
        cipher = Cipher(algorithms.AES(derived[:16]), mode).decryptor()
        path.write_bytes(cipher.update(body) + cipher.finalize())


def derive(name: str, secret: str, *cases: str) -> None:
    """For each SALT,INFO,LENGTH print HKDF, the X9.63 KDF, and HMAC(salt, info)."""
    function, material = hash_named(name), bytes.fromhex(secret)
    for case in cases:
        salt, info = map(bytes.fromhex, case.split(",")[:2])
        length = int(case.split(",")[2])
        mac = hmac.HMAC(salt or b"\0", function)
        mac.update(info)
        print(
            HKDF(function, length, salt, info).derive(material).hex(),
            X963KDF(function, length, info).derive(material).hex(),
            mac.finalize().hex(),
        )


def export(scalar: str, folder: str) -> None:
    """Write a key, and its signature of the word "payload", in every form."""
    key = private_key(scalar)
    public = key.public_key()
    point = public.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    x, y = (
        base64.urlsafe_b64encode(half).decode().rstrip("=")
        for half in (point[1:33], point[33:])
    )
    jwk = {"kid": "caf\u00e9", "kty": "EC", "crv": "P-256", "x": x, "y": y}
    signature = key.sign(b"payload", ec.ECDSA(hashes.SHA256()))
    r, s = utils.decode_dss_signature(signature)
    files = {
        "private": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
        "pem": public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo),
        "der": public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo),
        "x963": point,
        "raw": point[1:],
        "compressed": public.public_bytes(Encoding.X962, PublicFormat.CompressedPoint),
        "ssh": public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH),
        "jwk": json.dumps(jwk, ensure_ascii=False).encode(),
        "jwks": json.dumps({"keys": [jwk]}, indent=2).encode(),
        "signature.der": signature,
        "signature.raw": r.to_bytes(32, "big") + s.to_bytes(32, "big"),
    }
    for name, content in files.items():
        (Path(folder) / name).write_bytes(content)


COMMANDS: dict[str, Callable[..., None]] = {
    "decrypt": decrypt,
    "derive": derive,
    "export": export,
}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](*sys.argv[2:])
