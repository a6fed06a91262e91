"""Agreement, with each key derivation, matches pyca/cryptography."""

from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF
from scenario import enclave, shell

shell("keys k")
theirs = ec.generate_private_key(ec.SECP256R1())
point = theirs.public_key().public_bytes(
    serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint
)
z = theirs.exchange(
    ec.ECDH(), serialization.load_pem_public_key(Path("k.pub").read_bytes())
)
for flags, expected in {
    "--raw": z,
    "--raw --encoding hex": z.hex().encode() + b"\n",
    "--kdf x963 --length 70 --info 0102 --hash sha384": X963KDF(
        hashes.SHA384(), 70, b"\1\2"
    ).derive(z),
    "--kdf hkdf --length 42 --info 01 --salt 00ff": HKDF(
        hashes.SHA256(), 42, b"\0\xff", b"\1"
    ).derive(z),
    "--kdf hkdf --length 8160": HKDF(hashes.SHA256(), 8160, None, None).derive(z),
}.items():
    assert (
        enclave("agree", "-k", "k", "--public-key", "-", *flags.split(), input=point)
        == expected
    ), flags
