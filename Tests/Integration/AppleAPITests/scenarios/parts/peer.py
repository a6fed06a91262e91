"""peer.py ACTION BASE64...: the other side of a key, in pyca/cryptography. Keys are in the form of ANSI X9.63."""

import base64
import hashlib
import sys

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF


def public(point):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)


def private(secret):
    return ec.derive_private_key(int.from_bytes(secret[65:], "big"), ec.SECP256R1())


def verify(point, name, signature, message):
    if len(signature) == 64:
        halves = (int.from_bytes(signature[i : i + 32], "big") for i in (0, 32))
        signature = utils.encode_dss_signature(*halves)
    public(point).verify(signature, message, ec.ECDSA(getattr(hashes, name.decode())()))
    return b"valid"


def agree(secret, point, info):
    shared = private(secret).exchange(ec.ECDH(), public(point))
    return shared + X963KDF(hashes.SHA256(), 40, info).derive(shared)


def cipher(key, peer, ephemeral):
    shared = key.exchange(ec.ECDH(), public(peer))
    derived = X963KDF(hashes.SHA256(), 32, ephemeral).derive(shared)
    return AESGCM(derived[:16]), derived[16:]


def encrypt(point, message):
    key = ec.generate_private_key(ec.SECP256R1())
    ephemeral = key.public_key().public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    )
    aes, iv = cipher(key, point, ephemeral)
    return ephemeral + aes.encrypt(iv, message, None)


def decrypt(secret, box):
    aes, iv = cipher(private(secret), box[:65], box[:65])
    return aes.decrypt(iv, box[65:], None)


def digest(message):
    return hashlib.new(sys.argv[1], message).digest()


actions = {"verify": verify, "agree": agree, "encrypt": encrypt, "decrypt": decrypt}
arguments = map(base64.b64decode, sys.argv[2:])
sys.stdout.buffer.write(actions.get(sys.argv[1], digest)(*arguments))
