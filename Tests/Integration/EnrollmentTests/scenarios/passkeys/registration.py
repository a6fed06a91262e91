"""Each step of a registration refuses by itself, and a refusal spends nothing."""

import os

from browser import (
    ORIGIN,
    SITE,
    Authenticator,
    begin,
    packed,
    passkey,
    same,
    url,
    verifier,
)
from security_key import cose

ALICE = "--account=alice"
token, options = Authenticator(), begin(ALICE)
same(options["rp"]["id"], SITE)
assert {each["alg"] for each in options["pubKeyCredParams"]} == {
    -7,
    -8,
    -35,
    -36,
    -53,
    -257,
}

for reason, changes, *flags in (
    ("wrong-type", {"type": "webauthn.get"}),
    ("unknown-challenge", {"challenge": url(os.urandom(32))}),
    ("wrong-challenge", {}, "--challenge=AAAA"),
    ("wrong-challenge", {"challenge": begin("--login")["challenge"]}),
    ("wrong-origin", {"origin": f"{ORIGIN}.evil.example"}),
    ("cross-origin", {"crossOrigin": True}),
    (
        "cross-origin",
        {"crossOrigin": True, "topOrigin": "https://b.example"},
        "--top-origin=https://a.example",
    ),
    ("wrong-relying-party", {"site": "example.com"}),
    ("user-not-present", {"flags": 4}),
    ("user-not-verified", {"flags": 1}, "--require-verification"),
    (
        "user-not-verified",
        {"flags": 1, "challenge": begin(ALICE, "--require-verification")["challenge"]},
    ),
    ("backup-state", {"flags": 0x11}),
    ("wrong-algorithm", {"public": cose(token.key, -37)}),
    ("malformed-input", {"public": cose(token.key, -35)}),
    ("malformed-input", {"flags": 0x81}),
    ("bad-attestation", {"attest": lambda _: ("none", {"sig": b""})}),
    ("bad-attestation", {"attest": packed(unit="Sales")}),
    ("bad-attestation", {"attest": packed(is_authority=True)}),
    ("bad-attestation", {"attest": packed(model=bytes(16))}),
    ("bad-attestation", {"attest": packed(algorithm=-257)}),
    ("wrong-algorithm", {"attest": packed(algorithm=-65535)}),
    ("unknown-root", {"attest": packed()}, "--roots=roots.pem"),
    ("unknown-root", {}, "--roots=maker.pem"),
    ("passkey-wrong-account", {"challenge": begin("--account=bob")["challenge"]}),
):
    same(
        (changes, passkey("register", token.create(options, **changes), ALICE, *flags)),
        (changes, reason),
    )

long = Authenticator()
long.id = bytes(1024)
same(passkey("register", long.create(options), ALICE), "malformed-input")
for hostile in (
    b"\x81" * 9000,
    b"\x9b" + b"\xff" * 8,
    b"\x5b" + b"\xff" * 8,
    b"\xbf\xff",
    b"\xa2\1\1\1\1",
    b"",
):
    response = token.create(options)
    response["response"]["attestationObject"] = url(hostile)
    same(passkey("register", response, ALICE), "malformed-input")

response = token.create(options, attest=packed())
same(passkey("register", response, ALICE, clock="+11m"), "challenge-expired")
same(
    passkey("register", response, ALICE, "--roots=maker.pem", clock="+2d"),
    "certificate-expired",
)
same(passkey("register", response, ALICE, "--roots=maker.pem")["attestation"], "packed")
same(passkey("register", Authenticator().create(options), ALICE), "challenge-used")
same(
    passkey("register", token.create(begin("--account=bob")), "--account=bob"),
    "passkey-taken",
)

again = begin(ALICE)
same(
    ([each["id"] for each in again["excludeCredentials"]], again["user"]),
    ([url(token.id)], options["user"]),
)
same([each["account"] for each in verifier("list")["passkeys"]], ["alice"])
