"""What the passkeys' tests share: the verifier's commands, and a browser that can be made to say anything."""

import datetime
import hashlib
import json
import os
import subprocess
from base64 import urlsafe_b64decode

import cbor2
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from security_key import cose, url

SITE, ORIGIN = "example.org", "https://example.org"


def unurl(text):
    return urlsafe_b64decode(text + "==")


def verifier(*words, data=None, db="registry", clock=None):
    """The report, or the reason or code of the refusal."""
    command = ["enclave", "verifier", f"--db={db}", "--json", *words]
    if clock:
        command = ["faketime", "--exclude-monotonic", "-f", clock, *command]
    result = subprocess.run(
        command, input=json.dumps(data).encode(), capture_output=True, check=False
    )
    if result.returncode == 0:
        return json.loads(result.stdout)
    error = json.loads(result.stderr)["error"]
    return error.get("reason", error["code"])


def passkey(step, response, *flags, **options):
    return verifier(
        "passkey",
        step,
        f"--rp={SITE}",
        f"--origin={ORIGIN}",
        *flags,
        data=response,
        **options,
    )


def begin(*flags):
    return verifier("passkey", "begin", f"--rp={SITE}", *flags)


def same(found, expected):
    assert found == expected, f"{found!r} is not {expected!r}"


class Authenticator:
    def __init__(self):
        self.key, self.id = ec.generate_private_key(ec.SECP256R1()), os.urandom(20)

    def parts(self, kind, options, site=SITE, flags=5, counter=0, rest=b"", **client):
        client = json.dumps(
            {"type": kind, "challenge": options["challenge"], "origin": ORIGIN} | client
        ).encode()
        data = (
            hashlib.sha256(site.encode()).digest()
            + bytes([flags])
            + counter.to_bytes(4)
            + rest
        )
        return client, data, data + hashlib.sha256(client).digest()

    def credential(self, **response):
        return {
            "id": url(self.id),
            "type": "public-key",
            "response": {name: url(value) for name, value in response.items()},
        }

    def create(self, options, flags=5, attest=None, public=None, **changes):
        """`attest` gives a format and a statement for the bytes to sign."""
        rest = (
            bytes(range(16))
            + len(self.id).to_bytes(2)
            + self.id
            + cbor2.dumps(public or cose(self.key, -7))
        )
        client, data, signed = self.parts(
            "webauthn.create", options, flags=flags | 0x40, rest=rest, **changes
        )
        form, statement = attest(signed) if attest else ("none", {})
        attestation = cbor2.dumps({"fmt": form, "attStmt": statement, "authData": data})
        return self.credential(clientDataJSON=client, attestationObject=attestation)

    def get(self, options, handle=b"", **changes):
        client, data, signed = self.parts("webauthn.get", options, **changes)
        signature = self.key.sign(signed, ec.ECDSA(hashes.SHA256()))
        return self.credential(
            clientDataJSON=client,
            authenticatorData=data,
            signature=signature,
            userHandle=handle,
        )


def packed(
    unit="Authenticator Attestation",
    is_authority=False,
    model=bytes(range(16)),
    algorithm=-7,
):
    """An attestation by a new maker, whose certificate goes to maker.pem."""
    key, today = (
        ec.generate_private_key(ec.SECP256R1()),
        datetime.datetime.now(datetime.UTC),
    )
    name = x509.Name.from_rfc4514_string(f"CN=Token,OU={unit},O=Maker,C=AA")
    aaguid = x509.UnrecognizedExtension(
        x509.ObjectIdentifier("1.3.6.1.4.1.45724.1.1.4"), b"\x04\x10" + model
    )
    day = datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, today - day, today + day
    )
    builder = builder.add_extension(
        x509.BasicConstraints(is_authority, None), True
    ).add_extension(aaguid, False)
    certificate = builder.sign(key, hashes.SHA256())
    with open("maker.pem", "wb") as file:
        file.write(certificate.public_bytes(serialization.Encoding.PEM))
    chain = [certificate.public_bytes(serialization.Encoding.DER)]
    return lambda signed: (
        "packed",
        {
            "alg": algorithm,
            "sig": key.sign(signed, ec.ECDSA(hashes.SHA256())),
            "x5c": chain,
        },
    )
