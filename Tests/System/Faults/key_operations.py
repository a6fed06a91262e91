"""Making, adopting, using and deleting keys."""

import base64
import json

import enclave_peer
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from operation import Operation
from peers import (
    PAYLOAD,
    demand_equal,
    demand_jws,
    demand_signature,
    is_new,
    public_key,
)
from worlds import OLD, PASSCODE, RULES, evict_parent, reboot, set_owner_password

PEER = ec.generate_private_key(ec.SECP256R1())
LINES = [b"one", b"two", b"three"]


def storing(name, command, using="", **rest):
    def is_done(machine):
        if not (machine / "home/keys/fresh.pem").exists():
            return False
        demand_signature(machine, "fresh", machine.ok(f"sign -k fresh payload {using}"))
        return True

    touches = ("home/keys/fresh.pem",)
    return Operation(name, command, is_done=is_done, touches=touches, **rest)


def signing(name, key, using="", **rest):
    def check(machine, output):
        demand_signature(machine, key, output)

    return Operation(name, f"sign -k {key} payload {using}", check, **rest)


def signing_lines(key, using=""):
    def check_partial(machine, output):
        for line, signature in zip(LINES, output.splitlines()):
            demand_signature(machine, key, base64.b64decode(signature), line)

    def check(machine, output):
        demand_equal(len(output.splitlines()), len(LINES))
        check_partial(machine, output)

    return Operation(
        f"sign --lines, {key}",
        f"sign -k {key} --lines lines {using}",
        check,
        check_partial=check_partial,
        prepare=(lambda machine: (machine / "lines").write_bytes(b"\n".join(LINES)),),
    )


def encrypting_to(key):
    return lambda machine: (machine / "message").write_bytes(
        enclave_peer.encrypt(public_key(machine, key), PAYLOAD)
    )


def write_peer(machine):
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    (machine / "peer").write_bytes(PEER.public_key().public_bytes(*form))


def make_foreign_key(machine):
    machine.tool(
        "openssl genpkey -provider tpm2 -algorithm EC -pkeyopt group:P-256 -out foreign"
    )


def check_agreement(machine, output):
    demand_equal(output, PEER.exchange(ec.ECDH(), public_key(machine, "plain")))


def check_jwt(machine, output):
    demand_equal(json.loads(demand_jws(machine, "plain", output))["sub"], "me")


def check_csr(machine, output):
    request = x509.load_pem_x509_csr(output)
    demand_signature(machine, "plain", request.signature, request.tbs_certrequest_bytes)


def operations():
    for rule, (making, using) in RULES.items():
        yield storing(f"key create, {rule}", f"key create fresh {making}", using)
        yield signing(f"sign, {rule}", rule, using)
    yield storing("key create, the first", "key create fresh", world="blank")
    yield storing(
        "key create, with an owner password",
        "key create fresh --owner-password-file owner",
        world="blank",
        prepare=(set_owner_password,),
    )
    yield storing("key adopt", "key adopt fresh foreign", prepare=(make_foreign_key,))
    yield Operation(
        "key delete",
        "key delete plain --yes",
        is_done=lambda machine: not (machine / "home/keys/plain.pem").exists(),
        touches=("home/keys/plain.pem",),
    )
    yield signing("sign, parent evicted", "plain", prepare=(evict_parent,))
    yield signing("sign, after a reboot", "unlocked", PASSCODE, prepare=(reboot,))
    for rule in ("passcode", "password"):
        command = f"sign -k {rule} payload --{rule}-file wrong"
        yield Operation(f"sign, wrong {rule}", command, status=5, tries=1)
    yield signing_lines("plain")
    yield signing_lines("passcode", PASSCODE)
    for rule in ("plain", "passcode"):
        yield Operation(
            f"decrypt, {rule}",
            f"decrypt -k {rule} message {RULES[rule][1]}",
            lambda _, output: demand_equal(output, PAYLOAD),
            prepare=(encrypting_to(rule),),
        )
    yield Operation(
        "decrypt over a file",
        "decrypt -k plain message -o old --force",
        is_done=lambda machine: is_new((machine / "old").read_bytes(), OLD, PAYLOAD),
        touches=("old",),
        prepare=(encrypting_to("plain"),),
    )
    yield Operation(
        "agree",
        "agree -k plain --public-key peer --raw",
        check_agreement,
        prepare=(write_peer,),
    )
    yield Operation(
        "jwt",
        "jwt -k plain claims",
        check_jwt,
        prepare=(lambda machine: (machine / "claims").write_text('{"sub":"me"}'),),
    )
    yield Operation("csr", "csr -k plain --subject /CN=me", check_csr)
