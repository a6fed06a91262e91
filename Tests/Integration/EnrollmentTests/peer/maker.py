"""Certifies an endorsement key of a plain swtpm, in the ways that makers of TPMs do.

Usage: maker.py TCTI LAYOUT

Writes the maker's roots.pem and issuer.pem, and the certificate as ek.der, ek.pem and,
with its issuer, chain.pem. expired.der is the same certificate, but past its end.
"""

import ssl
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from chip import Chip, endorsement_template, public_area
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, load_der_public_key
from cryptography.x509.oid import NameOID
from tpm2_pytss import TPM2_ALG, TPMA_NV

LOW_RANGE = ("EK-ECC256", 0x1C0000A)
LAYOUTS = {
    "low-rsa": ("EK-RSA2048", 0x1C00002),
    "high-rsa": ("EK-HIGH-RSA2048", 0x1C00012),
    "high-p256": ("EK-HIGH-ECC256", 0x1C00014),
    "high-p384": ("EK-HIGH-ECC384", 0x1C00016),
    "high-rsa3072": ("EK-HIGH-RSA3072", 0x1C0001C),
    "oaep-key": ("EK-RSA2048", 0x1C00002),
    "padded-serials": LOW_RANGE,
    "header": LOW_RANGE,
    "tagged-header": LOW_RANGE,
    "padded-template": LOW_RANGE,
    "sha384-index": LOW_RANGE,
    "self-read-index": LOW_RANGE,
    "zero-padded": LOW_RANGE,
    "ff-padded": LOW_RANGE,
    "nonce": LOW_RANGE,
    "template": LOW_RANGE,
    "garbage": LOW_RANGE,
    "online": LOW_RANGE,
}
PADDING = {"zero-padded": b"\0", "ff-padded": b"\xff"}
INDICES = {
    "sha384-index": {"name_hash": TPM2_ALG.SHA384, "without": TPMA_NV.AUTHREAD},
    "self-read-index": {"without": TPMA_NV.OWNERREAD | TPMA_NV.NO_DA},
}
RSA, RSA_OAEP = (bytes.fromhex(f"06092a864886f70d0101{n}") for n in ("01", "07"))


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
        .public_bytes(Encoding.DER)
    )


def element(tag, content):
    size = len(content)
    length = size.to_bytes((size.bit_length() + 7) // 8 or 1, "big")
    prefix = bytes([0x80 + len(length)]) if size > 127 else b""
    return bytes([tag]) + prefix + length + content


def parts(sequence):
    """The elements of a SEQUENCE, each whole."""

    def header(data):
        count = data[1] & 0x7F if data[1] > 127 else 0
        return 2 + count, int.from_bytes(data[2 : 2 + count] or data[1:2], "big")

    rest = sequence[header(sequence)[0] :]
    while rest:
        end = sum(header(rest))
        yield rest[:end]
        rest = rest[end:]


def reissue(certificate, issuer_key, change):
    """Signs a certificate again, with fields that no library would write."""
    signed, algorithm, _ = parts(certificate)
    signed = element(0x30, b"".join(change(list(parts(signed)))))
    signature = issuer_key.sign(signed, ec.ECDSA(hashes.SHA256()))
    return element(0x30, signed + algorithm + element(3, b"\0" + signature))


def pad_serial(fields):
    return [fields[0], element(2, b"\0\0\0\6"), *fields[2:]]


def label_as_oaep(fields):
    return [field.replace(RSA, RSA_OAEP) for field in fields]


def as_stored(layout, certificate):
    if layout == "garbage":
        return b"\x55" * 600
    if layout in PADDING:
        return certificate.ljust(1600, PADDING[layout])
    if layout.endswith("header"):
        content = (b"\x10\x02" if layout == "tagged-header" else b"") + certificate
        return b"\x10\x01\x00" + len(content).to_bytes(2, "big") + content + b"\x11" * 9
    return certificate


def main(tcti, layout):
    chip, (kind, index) = Chip(tcti), LAYOUTS[layout]
    template = endorsement_template(kind, b"a nonce" if layout == "nonce" else None)
    if layout == "nonce":
        chip.write(index + 1, b"a nonce")
    if layout.endswith("template"):
        template.publicArea.unique.ecc.y = b"the maker's own".ljust(32)
        padding = bytes(40 if layout == "padded-template" else 0)
        chip.write(index + 2, template.publicArea.marshal() + padding)
    ek = load_der_public_key(public_area(chip.endorsement_key(template)).to_der())

    root_key, issuer_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    root = issue("Root", root_key.public_key(), "Root", root_key)
    issuer = issue("Issuer", issuer_key.public_key(), "Root", root_key)
    leaf = issue("EK", ek, "Issuer", issuer_key)
    expired = issue("EK", ek, "Issuer", issuer_key, days_left=-1)
    if layout == "padded-serials":
        root, issuer = (reissue(c, root_key, pad_serial) for c in (root, issuer))
        leaf = reissue(leaf, issuer_key, pad_serial)
    if layout == "oaep-key":
        leaf = reissue(leaf, issuer_key, label_as_oaep)
    for file, certificates in {
        "roots.pem": [root],
        "issuer.pem": [issuer],
        "ek.pem": [leaf],
        "chain.pem": [leaf, issuer],
        "ek.der": [leaf],
        "expired.der": [expired],
    }.items():
        if file.endswith("pem"):
            Path(file).write_text("".join(map(ssl.DER_cert_to_PEM_cert, certificates)))
        else:
            Path(file).write_bytes(b"".join(certificates))

    if layout != "online":
        chip.write(index, as_stored(layout, leaf), **INDICES.get(layout, {}))
        chip.write(0x1C00100, issuer)


if __name__ == "__main__":
    main(*sys.argv[1:])
