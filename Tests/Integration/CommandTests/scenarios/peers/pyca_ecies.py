"""The nine constructions of ECIES go both ways with pyca/cryptography."""

import random
from pathlib import Path

import enclave_peer
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF
from scenario import enclave, shell

shell("keys k")
ours = enclave_peer.load_public_key(Path("k.pub").read_bytes())
theirs = ec.generate_private_key(ec.SECP256R1())
Path("theirs.pub").write_bytes(
    theirs.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
)
count = 0
for name, algorithm in enclave_peer.ALGORITHMS.items():
    for size in (0, 1, 16, 1_000_000) if "Cofactor" in name else ():
        plain = random.Random(size).randbytes(size)
        assert (
            enclave(
                "decrypt", "-k", "k", input=enclave_peer.encrypt(ours, plain, algorithm)
            )
            == plain
        ), name
        box = enclave(
            "encrypt", "--public-key", "theirs.pub", "--algorithm", name, input=plain
        )
        point = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), box[:65])
        keys = X963KDF(algorithm.hash, 32, box[:65]).derive(
            theirs.exchange(ec.ECDH(), point)
        )
        iv = keys[16:] if algorithm.derives_iv else bytes(16)
        assert AESGCM(keys[:16]).decrypt(iv, box[65:], None) == plain, name
        count += 1
assert count == 36
