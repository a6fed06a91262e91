"""Enrollment, signed requests and one-time passwords."""

import base64
import json
import ssl
import subprocess
import sys
from datetime import UTC, datetime

from browser import ORIGIN, SITE, Authenticator
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import REPOSITORY
from table import case
from trial import ENDLESS, ROOTS, file

VERIFIER, AUDIENCE = "verifier --db registry", "--audience https://limits.example"
CHALLENGE = f"{VERIFIER} challenge --account alice --roots"
RESPOND = f"enroll respond -k k {AUDIENCE}"
ACCEPT, CHECK = f"{VERIFIER} accept {AUDIENCE}", f"{VERIFIER} check {AUDIENCE}"
SIGN, ADD_TOKEN = f"request sign -k k {AUDIENCE}", f"{VERIFIER} add-token --account"
STEPS = ["enroll request -k k", f"{CHALLENGE} {ROOTS}", RESPOND, ACCEPT]


def enrol(trial, steps=STEPS):
    message = b""
    for step in steps:
        message = trial.ok(step, data=message)
    return message


def token_row(number, letters=12):
    modhex = str.maketrans("0123456789abcdef", "cbdefghijklnrtuv")
    public_id = f"{number:0{letters}x}".translate(modhex)
    return f",{public_id},{'a1' * 6},{'b2' * 16}\n".encode()


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def with_header(trial, change):
    """A signed request whose header has been through `change`."""
    header = json.loads(base64.urlsafe_b64decode(trial.ok(SIGN).split(b".")[0] + b"=="))
    signed = base64url(change(header).encode()) + b"." + base64url(b"payload")
    return (
        signed
        + b"."
        + trial.ok("sign -k k --format raw --encoding base64url", data=signed)
    )


@case("An enrollment request, challenge or response")
def messages(trial):
    message = trial.ok(STEPS[0])
    for step in STEPS[1:]:
        message = trial.input(step, message.ljust)


@case("A file of roots")
def roots(trial):
    request, ours = file("request", trial.ok(STEPS[0])), ROOTS.read_bytes()
    line, text = f"{CHALLENGE} - {request}", ours.decode()
    trial.input(line, lambda n: ours.rjust(n, b"\n"))
    if trial.heavy():
        der = ssl.PEM_cert_to_DER_cert(text[text.rindex("-----BEGIN") :])
        others = (
            ssl.DER_cert_to_PEM_cert(der.replace(b"swtpm-", b"%06d" % n)).encode()
            for n in range(
                (trial.limit - len(ours)) // len(ssl.DER_cert_to_PEM_cert(der))
            )
        )
        trial.accepts(line, b"".join(others) + ours)


@case("An audience")
def audience(trial):
    enrol(trial)
    signed = trial.argument(lambda n: f"request sign -k k --audience {'a' * n}")
    trial.argument(lambda n: f"{VERIFIER} check --audience {'a' * n}", signed)


@case("An account's name")
def account(trial):
    trial.argument(lambda n: f"{ADD_TOKEN} {'a' * n}", token_row(1))


@case("An enrollment's life")
def life(trial):
    response = enrol(trial, STEPS[:-1])
    trial.refuses(f"{ACCEPT} --for {trial.limit}d1s", response)
    trial.accepts(f"{ACCEPT} --for {trial.limit}d", response)


@case("A signed request's payload")
def payload(trial):
    enrol(trial)
    assert trial.accepts(CHECK, trial.input(SIGN, bytes)) == bytes(trial.limit)


@case("A signed request")
def request(trial):
    enrol(trial)
    trial.input(CHECK, trial.ok(SIGN).ljust)


@case("A signed request's header, in base64url")
def header_length(trial):
    enrol(trial)
    trial.input(
        CHECK,
        lambda n: with_header(trial, lambda h: json.dumps(h).ljust(-(-n * 3 // 4))),
    )


@case("A signed request's `jti`")
def request_id(trial):
    enrol(trial)
    trial.input(
        CHECK, lambda n: with_header(trial, lambda h: json.dumps(h | {"jti": "a" * n}))
    )


@case("A CSV file of tokens")
def tokens(trial):
    count = trial.limit // len(token_row(0)) if trial.heavy() else 1
    rows = b"".join(map(token_row, range(count)))
    trial.input(f"{ADD_TOKEN} alice", lambda n: rows.ljust(n, b"\n"))
    for piece in (b",", b"a,", b"a\n", b'"'):
        trial.refuses(f"{ADD_TOKEN} alice", piece * (trial.limit // len(piece)))


@case("A token's public ID")
def public_id(trial):
    trial.input(f"{ADD_TOKEN} alice", lambda n: token_row(1, n + n % 2))


@case("An OTP, with any URL around it")
def otp(trial):
    def token(action):
        program = REPOSITORY / "Examples/enrollment/soft_token.py"
        return subprocess.check_output([sys.executable, program, action, "token"])

    trial.ok(f"{ADD_TOKEN} alice", data=token("new"))
    text = token("touch").strip()
    trial.input(f"{VERIFIER} check-otp", lambda n: text.rjust(n, b"/"))
    trial.refuses(f"{SIGN} --otp-file {ENDLESS}")


@case("A file of revocation lists")
def revocation_lists(trial):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=another maker")
    serials = range(1, 450_000 if trial.heavy() else 1000)
    entries = [
        x509.RevokedCertificateBuilder(each, now, []).build() for each in serials
    ]
    draft = x509.CertificateRevocationListBuilder(name, now, now, [], entries)
    text = draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    request = file("request", trial.ok(STEPS[0]))
    trial.input(f"{STEPS[1]} {request} --crl -", lambda n: text.ljust(n, b"\n"))


@case("A client certificate's life")
def certificate_life(trial):
    trial.ok("verifier authority -k k")
    response = enrol(trial, STEPS[:-1])
    line = f"{ACCEPT} --issue-with k --certificate-out issued --certificate-for"
    trial.refuses(f"{line} {trial.limit}d1s", response)
    trial.accepts(f"{line} {trial.limit}d", response)


@case("A passkey's response")
def passkey_response(trial):
    site = f"--rp {SITE} --account alice"
    options = json.loads(trial.ok(f"{VERIFIER} passkey begin {site}"))
    made = json.dumps(Authenticator().create(options)).encode()
    trial.input(f"{VERIFIER} passkey register {site} --origin {ORIGIN}", made.ljust)


@case("An account's passkeys")
def passkeys(trial):
    site = f"--rp {SITE} --account alice"

    def registration():
        options = json.loads(trial.ok(f"{VERIFIER} passkey begin {site}"))
        made = json.dumps(Authenticator().create(options)).encode()
        return f"{VERIFIER} passkey register {site} --origin {ORIGIN}", made

    for _ in range(trial.limit):
        trial.accepts(*registration())
    trial.refuses(*registration())
