"""Each step of a login refuses by itself, and each challenge is good once."""

import os
from concurrent.futures import ThreadPoolExecutor

from browser import Authenticator, begin, passkey, same, unurl, url, verifier

alice, bob = Authenticator(), Authenticator()
made = begin("--account=alice")
handle = unurl(made["user"]["id"])
stored = passkey("register", alice.create(made, counter=5), "--account=alice")
passkey("register", bob.create(begin("--account=bob")), "--account=bob")

options = begin("--login", "--account=alice")
same([each["id"] for each in options["allowCredentials"]], [url(alice.id)])
impostor = Authenticator()
same(passkey("check", impostor.get(options)), "unknown-passkey")
impostor.id = alice.id
same(passkey("check", impostor.get(options, counter=6)), "bad-signature")
same(passkey("check", bob.get(options)), "passkey-wrong-account")
for reason, changes, *flags in (
    ("wrong-type", {"type": "webauthn.create"}),
    ("wrong-origin", {"origin": "enclave:security-key"}),
    ("wrong-relying-party", {"site": "example.com"}),
    ("user-not-present", {"flags": 4}),
    ("user-not-verified", {"flags": 1}, "--require-verification"),
    ("backup-state", {"flags": 9}),
    ("passkey-wrong-account", {"handle": b"another"}),
    ("passkey-wrong-account", {}, "--account=bob"),
    ("counter-went-back", {"counter": 5}),
    ("counter-went-back", {"counter": 0}),
):
    same(
        (
            changes,
            passkey("check", alice.get(options, **{"counter": 6} | changes), *flags),
        ),
        (changes, reason),
    )

# With no counter, only the challenge stands between racing copies.
response = bob.get(begin("--login", "--account=bob"))
with ThreadPoolExecutor(6) as pool:
    same(
        list(pool.map(lambda _: passkey("check", response), range(6))).count(
            "challenge-used"
        ),
        5,
    )

anyone = begin("--login")
same(passkey("check", alice.get(anyone, counter=6)), "passkey-wrong-account")
same(passkey("check", alice.get(anyone, handle, counter=6))["account"], "alice")

own = {"challenge": url(os.urandom(32))}
flag = f"--challenge={own['challenge']}"
same(passkey("check", bob.get(own)), "unknown-challenge")
same(passkey("check", bob.get(own), flag)["account"], "bob")
same(passkey("check", bob.get(own), flag, clock="+29d"), "challenge-used")
same(passkey("check", bob.get(own), flag, clock="+31d")["account"], "bob")

for name, token in ((stored["id"], alice), (url(bob.id), bob)):
    verifier("revoke", "--", name)
    same(passkey("check", token.get(begin("--login"), counter=7)), "revoked")
same(begin("--login", "--account=alice")["allowCredentials"], [])
