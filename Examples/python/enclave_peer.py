#!/usr/bin/env python3
"""Encrypt to an enclave key, and verify its signatures, with pyca/cryptography.

This is the side that has no TPM, such as a server. It needs only the public key:

    enclave key public device > device.pem

    enclave_peer.py encrypt --public-key device.pem < note > note.ecies
    enclave decrypt -k device note.ecies

    enclave sign -k device payload > payload.sig
    enclave_peer.py verify --public-key device.pem --signature payload.sig < payload

The exit status is 0 for success, 1 for a bad signature and 2 for unusable input.
"""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF


@dataclass(frozen=True)
class Algorithm:
    """What sets one of Apple's ECIES algorithms apart from the others."""

    hash: hashes.HashAlgorithm
    derives_iv: bool


HASHES: dict[str, hashes.HashAlgorithm] = {
    "SHA1": hashes.SHA1(),
    "SHA224": hashes.SHA224(),
    "SHA256": hashes.SHA256(),
    "SHA384": hashes.SHA384(),
    "SHA512": hashes.SHA512(),
}

# The cofactor of P-256 is 1, so "Standard" and "Cofactor" give the same bytes.
ALGORITHMS: dict[str, Algorithm] = {
    f"eciesEncryption{ecdh}{iv}X963{name}AESGCM": Algorithm(function, bool(iv))
    for ecdh in ("Standard", "Cofactor")
    for iv in ("", "VariableIV")
    for name, function in HASHES.items()
    if (iv, name) != ("VariableIV", "SHA1")
}

DEFAULT_ALGORITHM: str = "eciesEncryptionCofactorVariableIVX963SHA256AESGCM"


def load_public_key(pem: bytes) -> ec.EllipticCurvePublicKey:
    """Read a P-256 public key, or raise ValueError."""
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("The key file is not a PEM public key.") from None
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name == "secp256r1":
        return key
    raise ValueError("The public key is not a P-256 key.")


def encrypt(
    recipient: ec.EllipticCurvePublicKey,
    plaintext: bytes,
    algorithm: Algorithm = ALGORITHMS[DEFAULT_ALGORITHM],
) -> bytes:
    """Encrypt as SecKeyCreateEncryptedData does: ephemeral key, ciphertext, tag."""
    ephemeral = ec.generate_private_key(ec.SECP256R1())
    point = ephemeral.public_key().public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    )
    secret = ephemeral.exchange(ec.ECDH(), recipient)
    derived = X963KDF(algorithm.hash, length=32, sharedinfo=point).derive(secret)
    # Apple's IV has 16 bytes rather than GCM's usual 12. Zeros are safe as an IV only
    # because every message has a key of its own.
    iv = derived[16:] if algorithm.derives_iv else bytes(16)
    return point + AESGCM(derived[:16]).encrypt(iv, plaintext, None)


def verify(signer: ec.EllipticCurvePublicKey, signature: bytes, payload: bytes) -> bool:
    """Check an ECDSA signature with SHA-256, given as DER or as 64 raw bytes."""
    readings = [signature]
    if len(signature) == 64:
        r = int.from_bytes(signature[:32], "big")
        s = int.from_bytes(signature[32:], "big")
        readings.append(utils.encode_dss_signature(r, s))
    for der in readings:
        try:
            signer.verify(der, payload, ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            continue
        return True
    return False


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    encrypting = commands.add_parser("encrypt", help="encrypt standard input")
    verifying = commands.add_parser("verify", help="verify standard input")
    for command in (encrypting, verifying):
        command.add_argument("--public-key", type=Path, required=True, metavar="PEM")
    encrypting.add_argument(
        "--algorithm",
        choices=ALGORITHMS,
        default=DEFAULT_ALGORITHM,
        metavar="APPLE_NAME",
        help="default: %(default)s",
    )
    verifying.add_argument("--signature", type=Path, required=True, metavar="FILE")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    try:
        key = load_public_key(arguments.public_key.read_bytes())
        if arguments.command == "encrypt":
            algorithm = ALGORITHMS[arguments.algorithm]
            sys.stdout.buffer.write(encrypt(key, sys.stdin.buffer.read(), algorithm))
            sys.stdout.buffer.flush()
        elif not verify(key, arguments.signature.read_bytes(), sys.stdin.buffer.read()):
            print("The signature is not valid.", file=sys.stderr)
            return 1
    except (OSError, ValueError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
