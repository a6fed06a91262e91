"""An enrollment client of its own, honest or with one fault at a time.

Usage: client.py TCTI requests MODEL
       client.py TCTI responses NAME AUDIENCE
       client.py TCTI answer NAME AUDIENCE

`requests` writes NAME.request, and the keys behind it in NAME.keys, for each kind of
request below. MODEL is a request for a key with a policy, and lends its endorsement key,
its certificate and its claim. `responses` answers NAME.challenge with FAULT.response for
each fault, and `answer` prints the best response that the TPM can make.
"""

import json
import sys
from pathlib import Path

import tpm2_pytss as tss
from chip import CONFINED, SIGNER, A, Chip, endorsement_template, public_area
from encoding import decode, encode, sha256, signing_input

NO_RULES = {"user": "none", "accessible": "always", "password": False}
ATTESTER = SIGNER | A.RESTRICTED


def restated(key, add=0, remove=0):
    """The public area of a key, with attributes that the key does not have."""
    public = public_area(key)
    attributes = int(public.publicArea.objectAttributes)
    public.publicArea.objectAttributes = (attributes | int(add)) & ~int(remove)
    return public.marshal()


def write_requests(chip, model_file):
    model = json.loads(Path(model_file).read_text())
    honest_key, honest_ak = (chip.create(CONFINED | x) for x in (SIGNER, ATTESTER))

    def write(name, key=honest_key, ak=honest_ak, claim=NO_RULES, lie=None):
        areas = {
            "key": restated(key),
            "attestationKey": restated(ak),
            "endorsementKey": decode(model["endorsementKey"]),
            "endorsementCertificate": decode(model["endorsementCertificate"]),
        }
        request = {
            member: encode(value) for member, value in (areas | (lie or {})).items()
        }
        request |= {"type": "enclave-enrollment-request", "version": 1}
        request |= {"accessControl": claim, "unknownMember": [1]}
        Path(f"{name}.request").write_text(json.dumps(request))
        Path(f"{name}.keys").write_text(f"{encode(key)} {encode(ak)}")

    write("honest")
    other_ek = chip.endorsement_key(endorsement_template("EK-ECC256", b"other"))
    write("other-ek", lie={"endorsementKey": other_ek})
    ek = decode(model["endorsementKey"])
    write("unrestricted-ek", lie={"endorsementKey": restated(ek, remove=A.RESTRICTED)})
    write("movable-ek", lie={"endorsementKey": restated(ek, remove=CONFINED)})

    imported_ak, imported_key = chip.import_key(ATTESTER), chip.import_key(SIGNER)
    write("unrestricted-ak", ak=chip.create(CONFINED | SIGNER))
    write("imported-ak", ak=imported_ak)
    write("duplicable-ak", ak=chip.create(A.SENSITIVEDATAORIGIN | ATTESTER))
    write(
        "disguised-ak",
        ak=imported_ak,
        lie={"attestationKey": restated(imported_ak, add=CONFINED)},
    )

    write("imported-key", key=imported_key)
    write("duplicable-key", key=chip.create(A.SENSITIVEDATAORIGIN | SIGNER))
    write(
        "disguised-key",
        key=imported_key,
        lie={"key": restated(imported_key, add=CONFINED)},
    )
    write(
        "agreeing-key", key=chip.create(CONFINED | A.USERWITHAUTH | A.NODA | A.DECRYPT)
    )

    guarded, claim = CONFINED | A.NODA | A.SIGN_ENCRYPT, model["accessControl"]
    policy = bytes(public_area(decode(model["key"])).publicArea.authPolicy)
    write("honest-policy", chip.create(guarded, policy), claim=claim)
    write("user-with-auth", chip.create(guarded | A.USERWITHAUTH, policy), claim=claim)
    write("other-digest", chip.create(guarded, sha256(policy)), claim=claim)
    write("no-digest", chip.create(guarded), claim=claim)


class Responder:
    def __init__(self, chip, name, audience):
        self.chip, self.audience = chip, audience
        self.key, self.ak = map(decode, Path(f"{name}.keys").read_text().split())
        self.challenge = json.loads(Path(f"{name}.challenge").read_text())
        self.blobs = [decode(self.challenge[x]) for x in ("credential", "seed")]
        self.nonce = self.nonce_for(audience)
        try:
            template = endorsement_template("EK-ECC256")
            self.secret = chip.activate(template, self.ak, *self.blobs)
        except tss.TSS2_Exception:
            print("The TPM did not activate the credential.", file=sys.stderr)
            self.secret = bytes(32)

    def nonce_for(self, audience):
        start = b"enclave-enrollment-v1\0" + sha256(audience.encode())
        return sha256(start + decode(self.challenge["id"]) + b"".join(self.blobs))

    def proof(self, key=None, kind="enclave-enrollment+jws", nonce=None):
        header = {"alg": "ES256", "typ": kind, "kid": self.challenge["key"]}
        text = signing_input(header, nonce or self.nonce)
        return f"{text}.{encode(self.chip.sign(key or self.key, text.encode()))}"

    def response(self, certified=None, **changes):
        text, signature = certified or self.chip.certify(self.key, self.ak, self.nonce)
        members = {
            "type": "enclave-enrollment-response",
            "version": 1,
            "id": self.challenge["id"],
            "secret": encode(self.secret),
            "certification": encode(text),
            "signature": encode(signature),
            "proof": self.proof(),
        }
        return json.dumps(members | changes)

    def responses(self):
        chip, key, ak, nonce = self.chip, self.key, self.ak, self.nonce
        other_key, other_ak = (chip.create(CONFINED | x) for x in (SIGNER, ATTESTER))
        relayed = self.nonce_for(self.audience + "/")
        made_up = b"\0" + chip.certify(key, ak, nonce)[0][1:]
        return {
            "honest": self.response(),
            "unknown-id": self.response(id=encode(bytes(32))),
            "guessed-secret": self.response(secret=encode(bytes(32))),
            "other-signer": self.response(chip.certify(key, other_ak, nonce)),
            "other-signer-named": self.response(
                chip.certify(key, other_ak, nonce),
                attestationKey=encode(restated(other_ak)),
            ),
            "made-outside": self.response((made_up, chip.sign(ak, made_up))),
            "quote": self.response(chip.quote(ak, nonce)),
            "other-key": self.response(chip.certify(other_key, ak, nonce)),
            "other-key-named": self.response(
                chip.certify(other_key, ak, nonce),
                key=encode(restated(other_key)),
                proof=self.proof(other_key),
            ),
            "other-audience": self.response(
                chip.certify(key, ak, relayed), proof=self.proof(nonce=relayed)
            ),
            "proof-by-other-key": self.response(proof=self.proof(other_key)),
            "proof-of-other-type": self.response(
                proof=self.proof(kind="enclave-request+jws")
            ),
            "proof-of-other-nonce": self.response(proof=self.proof(nonce=relayed)),
        }


if __name__ == "__main__":
    tcti, command, *arguments = sys.argv[1:]
    if command == "requests":
        write_requests(Chip(tcti), *arguments)
    elif command == "answer":
        print(Responder(Chip(tcti), *arguments).response())
    else:
        for fault, response in Responder(Chip(tcti), *arguments).responses().items():
            Path(f"{fault}.response").write_text(response)
