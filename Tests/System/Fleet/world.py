"""What each case starts with: a certified TPM that is both client and verifier, and a registry's name."""

import json
import sqlite3
import sys
from contextlib import ExitStack, closing
from functools import cached_property

from harness import REPOSITORY
from harness.machine import Machine, expect
from harness.swtpm import Swtpm

AUDIENCE = "--audience https://bank.example"
PEERS = REPOSITORY / "Tests/Integration/EnrollmentTests/peer"


def outcome(result):
    """`accepted`, or the reason or the code of the failure."""
    if result.returncode == 0:
        return "accepted"
    assert not result.stdout, result
    error = json.loads(result.stderr)["error"]
    return error.get("reason", error["code"])


class World(Machine):
    def __init__(self, folder, cluster):
        self.tpm = Swtpm(folder)
        super().__init__(folder, self.tpm.tcti)
        self.cluster, self.db, self.cleanup = (
            cluster,
            str(folder / "registry"),
            ExitStack(),
        )
        (self / "run").mkdir(mode=0o700)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    @cached_property
    def maker(self):
        """Starts the TPM, for the cases that need one."""
        maker = self.tpm.manufacture()
        self.cleanup.enter_context(self.tpm)
        self.write("roots.pem", maker.root + maker.issuer)
        return maker

    def attempt(self, line, *words, **options):
        return self.run("verifier --db", self.db, *line.split(), *words, **options)

    def verifier(self, line, *words, **options):
        return json.loads(
            expect(self.attempt(f"--json {line}", *words, **options)).stdout
        )

    def outcome(self, line, *words, **options):
        return outcome(self.attempt(f"--json {line}", *words, **options))

    def request(self, key, kind="rsa2048"):
        assert self.maker
        self.ok(f"key create {key} --if-missing")
        return self.ok(f"enroll request -k {key} --endorsement-key {kind}")

    def challenge(self, key, account, *flags, kind="rsa2048"):
        line = f"challenge --roots roots.pem --json --account {account}"
        return self.attempt(line, *flags, data=self.request(key, kind))

    def response(self, key, account, **options):
        challenge = expect(self.challenge(key, account, **options)).stdout
        return self.ok(f"enroll respond -k {key} {AUDIENCE}", data=challenge)

    def enrol(self, key, account, *flags, **options):
        response = self.response(key, account, **options)
        return self.verifier(f"accept {AUDIENCE}", *flags, data=response)

    def signed(self, key):
        return self.ok(f"request sign -k {key} {AUDIENCE}", data=b"pay 10")

    def check(self, signed, *flags):
        return self.outcome(f"check {AUDIENCE}", *flags, data=signed)

    def token(self, account, *flags, count=3):
        """Adds a token, and gives that many of its OTPs."""
        counters = [str(each + 1) for each in range(count)]
        self.tool(sys.executable, "-B", PEERS / "yubikey.py", account, *counters)
        self.verifier(f"add-token --account {account} {account}.csv", *flags)
        return [(self / f"{account}.{each}").read_bytes() for each in counters]

    def rows(self, db=None):
        """Each key, value in hex, and expiry, as the store's own client reads them."""
        db = db or self.db
        if db.startswith("postgresql://"):
            query = "select key, encode(value, 'hex'), expiry from enclave_records order by key"
            return [
                tuple(line.split("|"))
                for line in self.cluster.sql(query, db).splitlines()
            ]
        with closing(sqlite3.connect(self / db)) as registry:
            rows = registry.execute("select * from records order by key").fetchall()
        return [(key, value.hex(), str(expiry or "")) for key, value, expiry in rows]
