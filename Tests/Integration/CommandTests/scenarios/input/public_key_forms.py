"""Every ordinary way to write a public key reads as the clean one does."""

import base64
import json
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from input_forms import forms, untidy
from scenario import enclave, shell

shell("keys k; enclave sign -k k message -o sig")
shell("openssl ecparam -name prime256v1 -genkey -noout -out ca.key")
shell("openssl x509 -new -subj /CN=k -key ca.key -force_pubkey k.pub > certificate.pem")
shell("openssl x509 -in certificate.pem -outform der -out certificate.der")
key = serialization.load_pem_public_key(Path("k.pub").read_bytes())
point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
x, y = (
    base64.urlsafe_b64encode(half).rstrip(b"=").decode()
    for half in (point[1:33], point[33:])
)
jwk = {"kty": "EC", "crv": "P-256", "x": x, "y": y}
ssh = key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
written = {
    "pem": key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo),
    "der": key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo),
    "x963": point,
    "compressed": key.public_bytes(Encoding.X962, PublicFormat.CompressedPoint),
    "ssh": ssh + b" k (software)\n",
}
for name, expected in written.items():
    assert enclave("key", "public", "k", "--format", name) == expected, name
assert (
    json.loads(enclave("key", "public", "k", "--format", "jwk")).items() >= jwk.items()
)
binaries = [
    written["der"],
    point,
    written["compressed"],
    point[1:],
    Path("certificate.der").read_bytes(),
]
texts = [
    written["pem"],
    written["ssh"],
    json.dumps(jwk, indent=2).encode(),
    Path("certificate.pem").read_bytes(),
]
every = [form for binary in binaries for form in forms(binary)]
every += [form for text in texts for form in untidy(text)]
for form in every:
    enclave("verify", "--public-key", "-", "--signature", "sig", "message", input=form)
