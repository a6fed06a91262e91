"""Checks signatures with pyca/cryptography."""

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def public_key(description):
    """From the key object of `--json`."""
    return serialization.load_pem_public_key(description["publicKey"].encode())


def verify(key, signature, message):
    key.verify(signature, message, ec.ECDSA(hashes.SHA256()))
