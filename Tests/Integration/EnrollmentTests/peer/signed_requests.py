"""Reads and remakes signed requests without the library.

Usage: signed_requests.py verify SIGNED PUBLIC_KEY    PyJWT checks it; prints its header and payload
       signed_requests.py vary SIGNED KEY_NAME OTP    writes VARIANT.jws for each variant
"""

import hmac
import json
import subprocess
import sys
from pathlib import Path

import jwt
from encoding import decode, encode, raw_signature, signing_input

ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def verify(signed, public_key):
    found = jwt.api_jws.decode_complete(
        signed, Path(public_key).read_text(), algorithms=["ES256"]
    )
    print(json.dumps(found["header"] | {"payload": found["payload"].decode()}))


def enclave(*arguments, text=""):
    command = ["enclave", *arguments]
    return subprocess.run(
        command, input=text.encode(), stdout=subprocess.PIPE, check=True
    ).stdout


def vary(signed, key, otp_file):
    head, body, tail = signed.split(".")
    header, payload, signature = json.loads(decode(head)), decode(body), decode(tail)
    public = enclave("key", "public", key)

    def by_key(text):
        return raw_signature(enclave("sign", "-k", key, text=text))

    def remade(sign=by_key, **changes):
        members = {k: v for k, v in (header | changes).items() if v is not None}
        text = signing_input(members, payload)
        return f"{text}.{encode(sign(text))}"

    other_s = (ORDER - int.from_bytes(signature[32:], "big")).to_bytes(32, "big")
    variants = {
        "honest": remade(jti=header["jti"][::-1]),
        "same-id": remade(iat=header["iat"] + 1),
        "other-s": f"{head}.{body}.{encode(signature[:32] + other_s)}",
        "none": remade(lambda _: b"", alg="none"),
        "hs256": remade(
            lambda text: hmac.digest(public, text.encode(), "sha256"), alg="HS256"
        ),
        "es384": remade(alg="ES384"),
        "jwt": remade(typ="JWT"),
        "untyped": remade(typ=None),
        "proof": remade(typ="enclave-enrollment+jws"),
        "unknown-kid": remade(kid=encode(bytes(32))),
        "changed-payload": f"{head}.{encode(payload + b'0')}.{tail}",
        "changed-id": remade(lambda _: signature, jti=header["jti"][::-1]),
        "changed-otp": remade(
            lambda _: signature, otp=Path(otp_file).read_text().strip()
        ),
        "zero-signature": f"{head}.{body}.{encode(bytes(64))}",
        "newer": remade(version=2),
        "no-id": remade(jti=None),
        "no-time": remade(iat=None),
        "text-time": remade(iat=str(header["iat"])),
        "end-of-time": remade(iat=2**63 - 1),
        "start-of-time": remade(iat=-(2**63)),
        "critical": remade(crit=["unheard-of"], **{"unheard-of": True}),
    }
    for name, text in variants.items():
        Path(f"{name}.jws").write_text(text)


if __name__ == "__main__":
    action = {"verify": verify, "vary": vary}[sys.argv[1]]
    action(Path(sys.argv[2]).read_text().strip(), *sys.argv[3:])
