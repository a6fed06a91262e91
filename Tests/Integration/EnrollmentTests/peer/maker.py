"""Certifies an endorsement key of a plain swtpm, in the ways that makers of TPMs do.

Usage: maker.py TCTI LAYOUT

Writes the maker's roots.pem and issuer.pem, and the certificate as ek.der, ek.pem and,
with its issuer, chain.pem. expired.der is the same certificate, but past its end.
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from chip import Chip, endorsement_template, public_area
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, load_der_public_key
from cryptography.x509.oid import NameOID

LOW_RANGE = ("EK-ECC256", 0x1C0000A)
LAYOUTS = {
    "low-rsa": ("EK-RSA2048", 0x1C00002),
    "high-rsa": ("EK-HIGH-RSA2048", 0x1C00012),
    "high-p256": ("EK-HIGH-ECC256", 0x1C00014),
    "zero-padded": LOW_RANGE,
    "ff-padded": LOW_RANGE,
    "nonce": LOW_RANGE,
    "template": LOW_RANGE,
    "garbage": LOW_RANGE,
    "online": LOW_RANGE,
}
PADDING = {"zero-padded": b"\0", "ff-padded": b"\xff"}


def issue(subject, key, issuer, issuer_key, days_left=365):
    def name(text):
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])

    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(name(subject))
        .issuer_name(name(issuer))
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=30))
        .not_valid_after(now + timedelta(days=days_left))
        .add_extension(x509.BasicConstraints(subject != "EK", None), critical=True)
        .sign(issuer_key, hashes.SHA256())
    )


def main(tcti, layout):
    chip, (kind, index) = Chip(tcti), LAYOUTS[layout]
    template = endorsement_template(kind, b"a nonce" if layout == "nonce" else None)
    if layout == "nonce":
        chip.write(index + 1, b"a nonce")
    if layout == "template":
        template.publicArea.unique.ecc.y = b"the maker's own".ljust(32)
        chip.write(index + 2, template.publicArea.marshal())
    ek = load_der_public_key(public_area(chip.endorsement_key(template)).to_der())

    root_key, issuer_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    root = issue("Root", root_key.public_key(), "Root", root_key)
    issuer = issue("Issuer", issuer_key.public_key(), "Root", root_key)
    leaf = issue("EK", ek, "Issuer", issuer_key)
    expired = issue("EK", ek, "Issuer", issuer_key, days_left=-1)
    for file, certificates in {
        "roots.pem": [root],
        "issuer.pem": [issuer],
        "ek.pem": [leaf],
        "chain.pem": [leaf, issuer],
        "ek.der": [leaf],
        "expired.der": [expired],
    }.items():
        form = Encoding.PEM if file.endswith("pem") else Encoding.DER
        Path(file).write_bytes(b"".join(c.public_bytes(form) for c in certificates))

    if layout != "online":
        stored = (
            b"\x55" * 600 if layout == "garbage" else leaf.public_bytes(Encoding.DER)
        )
        chip.write(
            index, stored.ljust(1600, PADDING[layout]) if layout in PADDING else stored
        )
        chip.write(0x1C00100, issuer.public_bytes(Encoding.DER))


if __name__ == "__main__":
    main(*sys.argv[1:])
