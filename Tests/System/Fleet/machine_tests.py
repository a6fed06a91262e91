"""Revoking and admitting TPMs, and their makers' revocation lists."""

import hashlib
import json
import sqlite3
from base64 import urlsafe_b64decode
from contextlib import closing
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness.machine import expect
from store_tests import PASSKEY, register
from world import AUDIENCE, outcome

PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER


def certificate_in(request):
    return x509.load_der_x509_certificate(
        urlsafe_b64decode(json.loads(request)["endorsementCertificate"] + "==")
    )


def inventory(world):
    """The hash of the RSA endorsement key, from its certificate alone."""
    modulus = certificate_in(world.request("k")).public_key().public_numbers().n
    return hashlib.sha256(modulus.to_bytes(256)).hexdigest()


def test_a_revoked_tpm_enrols_nowhere(world, store):
    world.enrol("k", "alice")
    begun = world.response("begun", "bob")
    expect(
        world.attempt("revoke --endorsement", inventory(world)), 0, "more than one kind"
    )
    assert world.check(world.signed("k")) == "revoked"
    assert world.outcome(f"accept {AUDIENCE}", data=begun) == "endorsement-revoked"
    assert outcome(world.challenge("new", "carol")) == "endorsement-revoked"
    assert [
        each["endorsementKey"] for each in world.verifier("list")["endorsements"]
    ] == [inventory(world)]
    # The warning was true, until one kind alone is admitted.
    other = world.response("new", "carol", kind="p384")
    world.verifier("admit --endorsement-key rsa2048")
    assert world.outcome(f"accept {AUDIENCE}", data=other) == "endorsement-kind"
    assert outcome(world.challenge("new", "carol", kind="p384")) == "endorsement-kind"
    expect(
        world.attempt("admit --endorsement-key any"), 0, "revoked under another kind"
    )
    expect(world.attempt("revoke --endorsement abc"), 2, "64 hex digits")


def test_an_inventory_admits_one_tpm(world, store):
    world.verifier("admit --endorsement-key rsa2048")
    assert (
        outcome(world.challenge("k", "a", "--endorsement", "1" * 64))
        == "unexpected-endorsement"
    )
    assert (
        outcome(world.challenge("k", "a", "--endorsement", inventory(world)))
        == "accepted"
    )
    world.enrol("k", "a")
    assert not expect(world.attempt("revoke --endorsement", inventory(world))).stderr


def test_a_key_from_before_one_kind_was_admitted_draws_the_warning(world, store):
    world.enrol("early", "a", kind="p384")
    assert not world.verifier("admit --endorsement-key rsa2048")["created"]
    world.enrol("k", "a")
    assert world.verifier("revoke --endorsement", inventory(world))["mayEnrollAgain"]


def test_revoking_does_not_pass_over_a_later_releases_record(world):
    world.token("alice")
    body = bytes([99])
    with closing(sqlite3.connect(world.db)) as registry, registry:
        value = body + hashlib.sha256(b"enrollment/later" + body).digest()
        registry.execute(
            "insert into records values ('enrollment/later', ?, null)", (value,)
        )
    expect(world.attempt("revoke --account alice"), 10, "later release")
    assert world.verifier("list")["tokens"][0]["revoked"]
    assert world.verifier("jwks")["unreadable"] == ["enrollment/later"]


def test_revoking_an_account_ends_all_that_it_has(world, store):
    for key, account in (("a", "alice"), ("b", "alice"), ("c", "bob")):
        world.enrol(key, account)
    otp, assertion, begun = (
        world.token("alice")[0],
        register(world, "alice")(),
        world.response("d", "alice"),
    )
    report = world.verifier("revoke --account alice")
    assert [len(report[kind]) for kind in ("enrollments", "tokens", "passkeys")] == [
        2,
        1,
        1,
    ]
    assert [world.check(world.signed(key)) for key in "abc"] == [
        "revoked",
        "revoked",
        "accepted",
    ]
    assert world.outcome("check-otp", data=otp) == "otp-token-revoked"
    assert world.outcome("passkey check", *PASSKEY, data=assertion) in (
        "revoked",
        "challenge-used",
    )
    assert world.outcome(f"accept {AUDIENCE}", data=begun) == "challenge-used"
    assert world.verifier("revoke --account alice")["enrollments"] == []
    expect(world.attempt("revoke --account Alice"), 3, "nothing of that account")


def test_a_makers_revocation_list_is_heeded(world):
    own = certificate_in(world.request("k"))
    issuer = x509.load_pem_x509_certificate(world.maker.issuer)
    signing, rooting = (
        serialization.load_pem_private_key(key, None)
        for key in (world.maker.issuer_key, world.maker.root_key)
    )
    now = datetime.now(UTC)

    def listing(name, key, *serials, days=1, form=PEM, scope=None):
        entries = [
            x509.RevokedCertificateBuilder(each, now, []).build() for each in serials
        ]
        times = now - timedelta(9), now + timedelta(days)
        draft = x509.CertificateRevocationListBuilder(name, *times, [], entries)
        draft = draft.add_extension(scope, True) if scope else draft
        return draft.sign(key, hashes.SHA256()).public_bytes(form)

    def challenge(*files):
        flags = [
            f"--crl={world.write(f'{place}.crl', each)}"
            for place, each in enumerate(files)
        ]
        return outcome(world.challenge("k", "alice", *flags))

    clean, stale = (
        listing(own.issuer, signing, 999),
        listing(own.issuer, signing, days=-1),
    )
    revoking = listing(own.issuer, signing, 999, own.serial_number)
    stranger = ec.generate_private_key(ec.SECP256R1())
    assert challenge(clean) == challenge(stale, clean) == "accepted"
    assert challenge(clean + revoking) == "certificate-revoked"
    assert (
        challenge(b"\xef\xbb\xbf" + revoking.replace(b"\n", b"\r\n"))
        == "certificate-revoked"
    )
    binary = listing(own.issuer, signing, own.serial_number, form=DER)
    assert challenge(clean, binary) == "certificate-revoked"
    assert (
        challenge(clean, listing(issuer.issuer, rooting, issuer.serial_number))
        == "certificate-revoked"
    )
    assert (
        challenge(stale)
        == challenge(listing(own.issuer, stranger))
        == "unfit-revocation-list"
    )
    authorities = x509.IssuingDistributionPoint(
        None, None, False, True, None, False, False
    )
    for scope in (authorities, x509.DeltaCRLIndicator(1)):
        assert (
            challenge(stale, listing(own.issuer, signing, scope=scope))
            == "unfit-revocation-list"
        )
        assert (
            json.loads(world.challenge("k", "alice", "--crl=1.crl").stdout)[
                "heldToList"
            ]
            is False
        )
    for damaged in (
        b"",
        binary[:-1],
        binary + clean,
        clean + binary,
        clean + revoking[:200],
        issuer.public_bytes(PEM),
    ):
        assert challenge(damaged) == "malformed-input", damaged
    world.write(
        "foreign",
        listing(x509.Name.from_rfc4514_string("CN=other"), stranger, own.serial_number),
    )
    line = "challenge --roots roots.pem --account alice --crl foreign"
    expect(world.attempt(line, data=world.request("k")), 0, "held to none")
