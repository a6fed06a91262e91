"""A certificate request verifies, with its names intact."""

from pathlib import Path

from cryptography import x509
from scenario import enclave, shell

SUBJECT = r"/C=DE/o=Müller \/ 日本\+\\/CN=a=b+OU=x/emailAddress=a@b.example"
NAMES = [
    "DNS:a.example",
    "ip:192.0.2.1",
    "IP:2001:db8::1",
    "email:a@b.example",
    "URI:spiffe://x/a,b",
]

shell("keys k; echo sesame > p")
shell("enclave key create guarded --require password --password-file p")
flags = ["--subject", SUBJECT, *(f"--san={name}" for name in NAMES)]
enclave("csr", "-k", "guarded", "--password-file", "p", *flags, "-o", "csr")
assert b"verify OK" in shell("openssl req -verify -noout -in csr 2>&1")
assert shell("openssl req -pubkey -noout -in csr") == enclave(
    "key", "public", "guarded"
)

request = x509.load_pem_x509_csr(Path("csr").read_bytes())
subject = [
    sorted(attribute.value for attribute in part) for part in request.subject.rdns
]
assert subject == [["DE"], ["Müller / 日本+\\"], ["a=b", "x"], ["a@b.example"]]
names = [str(name.value) for name in request.extensions[0].value]
assert names == [name.split(":", 1)[1] for name in NAMES]

# Half of all signatures end in a zero bit, which a careless BIT STRING loses.
for _ in range(12):
    bare = x509.load_pem_x509_csr(
        enclave("csr", "-k", "k", "--subject", "/", "--san", "DNS:a")
    )
    assert bare.is_signature_valid and bare.extensions[0].critical
