"""Accepting once, copying, listing and encrypted tokens, on each store."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import jwt
from browser import ORIGIN, SITE, Authenticator
from harness import REPOSITORY
from harness.machine import expect
from harness.postgres import program
from world import AUDIENCE, PEERS

PASSKEY = (f"--rp={SITE}", f"--origin={ORIGIN}")


def register(world, account):
    """Gives what makes an assertion."""
    token = Authenticator()

    def answer(ceremony, flag):
        return json.dumps(
            ceremony(
                world.verifier(f"passkey begin --rp {SITE} --account {account}", *flag)
            )
        ).encode()

    world.verifier(
        f"passkey register --account {account}", *PASSKEY, data=answer(token.create, [])
    )
    return lambda: answer(token.get, ["--login"])


def test_three_verifiers_accept_each_thing_once(world, store):
    world.enrol("k", "alice")
    assertion = register(world, "alice")
    for otp in world.token("alice", count=5):
        for line, data, refusal in (
            (f"check {AUDIENCE}", world.signed("k"), "replayed"),
            ("check-otp", otp, "otp-replayed"),
            (f"passkey check {' '.join(PASSKEY)}", assertion(), "challenge-used"),
        ):
            with ThreadPoolExecutor(3) as pool:
                racers = [pool.submit(world.outcome, line, data=data) for _ in range(3)]
            found = sorted(racer.result() for racer in racers)
            assert found == ["accepted", refusal, refusal], found


def other_store(world, store):
    return world.cluster.new_registry() if store == "sqlite" else "moved"


def test_a_copy_has_what_was_spent_and_revoked(world, store):
    world.enrol("k", "alice")
    world.verifier("revoke", "--", world.enrol("lost", "alice")["id"])
    signed, otps = world.signed("k"), world.token("alice")
    assert world.check(signed) == world.outcome("check-otp", data=otps[0]) == "accepted"
    before, moved = world.rows(), other_store(world, store)
    assert world.verifier("copy", "--to", moved) == {"records": len(before)}
    assert world.rows(moved) == world.rows() == before
    expect(world.attempt("copy --to", moved), 4, "not empty")
    world.db = moved
    assert world.check(signed) == "replayed"
    assert world.check(world.signed("lost")) == "revoked"
    assert world.check(world.signed("k")) == "accepted"
    assert [world.outcome("check-otp", data=otp) for otp in otps[:2]] == [
        "otp-replayed",
        "accepted",
    ]


def test_a_copy_that_was_cut_short_refuses_all_until_it_is_finished(world):
    otp = world.token("alice")[0]
    with closing(sqlite3.connect(world.db)) as registry, registry:
        filler = [(f"seen/{number:04}", b"damaged") for number in range(2500)]
        registry.executemany("insert into records values (?, ?, null)", filler)
    source, moved = world.db, world.cluster.new_registry()
    world.db = moved
    assert world.verifier("admit --endorsement-key any")["created"]
    stop = "alter table enclave_records add constraint stop check (key <> 'seen/2000')"
    world.cluster.sql(f"delete from enclave_records; {stop}", moved)
    copy = ("verifier copy --db", source, "--to", moved)
    expect(world.run(*copy), 8, "refused")
    assert 1000 <= len(world.rows()) < 2500
    for line in ("list", "check-otp", "copy --to third"):
        expect(world.attempt(line, data=otp), 8, "not finished")
    world.cluster.sql("alter table enclave_records drop constraint stop", moved)
    world.ok(*copy)
    assert world.rows() == world.rows(source)
    assert world.outcome("check-otp", data=otp) == "accepted"


def test_a_listing_filters_and_pages(world, store):
    made = [
        world.enrol(key, account)
        for key, account in zip("abc", ("x", "x", "y"), strict=True)
    ]
    world.token("x")
    world.verifier("revoke", "--", made[0]["id"])

    def ids(report):
        return sorted(each["id"] for each in report["enrollments"] + report["tokens"])

    def keys(*numbers):
        return sorted(made[number]["id"] for number in numbers)

    assert ids(world.verifier("list --kind key --account x")) == keys(0, 1)
    assert ids(world.verifier("list --state revoked")) == keys(0)
    assert ids(
        world.verifier("list --endorsement", made[0]["endorsementKey"].upper())
    ) == keys(0, 1, 2)
    assert ids(world.verifier("list --endorsement", "0" * 64)) == []
    for size, lengths in ((1, [1] * 4), (3, [3, 1]), (4, [4])):
        pages = [world.verifier(f"list --limit {size}")]
        while pages[-1]["next"]:
            pages.append(
                world.verifier(f"list --limit {size} --after", pages[-1]["next"])
            )
        assert [len(ids(page)) for page in pages] == lengths
        assert sorted(each for page in pages for each in ids(page)) == ids(
            world.verifier("list")
        )
    expect(world.attempt("list --limit 1"), 0, "--after enrollment/")
    expect(world.attempt("list --after 2"), 2, "where a page starts")

    published = jwt.PyJWKSet.from_dict(world.verifier("jwks"))
    assert sorted(key.key_id for key in published.keys) == keys(1, 2)
    token = world.ok("jwt -k b", data=b'{"sub":"x"}').decode().strip()
    key = published[jwt.get_unverified_header(token)["kid"]].key
    assert jwt.decode(token, key, ["ES256"], leeway=60)["sub"] == "x"


def test_tokens_are_encrypted_under_the_registrys_key(world, store):
    def holds_secret_of(account):
        secret = (world / f"{account}.csv").read_text().split(",")[3].strip().lower()
        assert len(secret) == 32
        on_disk = (world / "registry").read_bytes().hex() if store == "sqlite" else ""
        return secret in str(world.rows()) + on_disk

    world.write("key", os.urandom(32).hex().encode() + b"\n")
    world.write("other", os.urandom(32).hex().encode())
    old, keyed = world.token("old"), ("--registry-key", "key")
    assert world.outcome("check-otp", data=old[0]) == "accepted"
    expect(world.attempt("list --registry-key old.csv"), 2, "file of tokens")
    assert holds_secret_of("old")
    expect(world.attempt("list", *keyed), 0, "Tokens encrypted: 1")
    assert world.outcome("check-otp", *keyed, data=old[0]) == "otp-replayed"
    world.tool(sys.executable, "-B", PEERS / "yubikey.py", "old,new", "2", "3")
    expect(world.attempt("add-token --account new new.csv"), 6, "--registry-key")
    world.verifier("add-token --account new new.csv", *keyed)
    assert not holds_secret_of("new")
    assert "token/" in str(world.rows()) and not holds_secret_of("old")
    expect(world.attempt("check-otp", data=old[1]), 6, "--registry-key")
    expect(
        world.attempt("check-otp --registry-key other", data=old[1]),
        5,
        "not this registry's key",
    )
    expect(world.attempt("list --registry-key new.2 -o new.2 --force"), 4)
    expect(world.attempt("list --registry-key /dev/null"), 2, "at least 16 bytes")
    moved = other_store(world, store)
    world.verifier(f"copy --to {moved}")
    world.db = moved
    world.write("key", (world / "key").read_bytes().strip() + b" \r\n\r\n")
    for otp in (old[1], (world / "new.2").read_bytes()):
        assert world.outcome("check-otp", *keyed, data=otp) == "accepted"


def test_the_swift_tests_of_the_verifier_pass_on_postgresql(world):
    suites = "EnrollmentTests.(Storage|Race|Account|OTP|SignedRequest)Tests"
    variables = {
        "FLEET_POSTGRES": world.cluster.url(),
        "FLEET_PSQL": str(program("psql")),
    }
    result = subprocess.run(
        ["swift", "test", "--filter", suites],
        cwd=REPOSITORY,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
    assert "OutlivesItsConnections() passed" in result.stdout
