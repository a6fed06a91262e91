"""Files of the first format, each migrated by several commands at once, of which half are aimed at."""

import json
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from harness import REPOSITORY
from runner import LOCKED, NOT_FOUND, REFUSED, SHARED_HOME, Runner
from sandbox import SCRATCH
from stores import PASSCODE

RIVALS, KILLED_SHARE = 3, 0.5
FIRST_HOME, OLD = SCRATCH / "first-home", b"stored in the first format"
# Read now, since the run's user may not reach the repository.
REGISTRY, FRESH_OTP, SPENT_OTP = (
    (REPOSITORY / "Tests/Frozen/1" / name).read_bytes()
    for name in ("registry.sqlite", "messages/fresh.otp", "messages/spent.otp")
)


def prepare(runner):
    """Release 1's own keychain is for another TPM. But one whose items all need a person has the same format."""
    FIRST_HOME.mkdir()
    shutil.copy(SHARED_HOME / "passcode.pem", FIRST_HOME)
    line = f"secret set --service soak --account old --require passcode --home {FIRST_HOME}"
    runner.insist("setup", line, OLD)
    assert version(FIRST_HOME / "keychain.sqlite") == 1, "Nothing is left to migrate."


def version(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return database.execute("PRAGMA user_version").fetchone()[0]


class Migrations:
    def __init__(self, runner):
        self.runner = runner
        self.rivals = [
            Runner(f"{runner.name}-rival{n}", runner.random.random(), KILLED_SHARE)
            for n in range(RIVALS)
        ]
        for rival in self.rivals:
            rival.recent, rival.seconds_of = runner.recent, runner.seconds_of

    def step(self):
        self.runner.random.choice([self.keychain, self.registry])()

    def race(self, attempt):
        with ThreadPoolExecutor(RIVALS) as pool:
            results = list(pool.map(attempt, self.rivals))
        for rival in self.rivals:
            self.runner.operations += rival.operations
            self.runner.events += rival.events
            rival.operations.clear()
            rival.events.clear()
        return results

    def keychain(self):
        home = shutil.copytree(FIRST_HOME, self.runner.folder / "migrating")
        place = f"--service soak --home {home} --account"

        def write(rival):
            line = f"secret set {place} {rival.name}"
            return rival.attempt("migration: keychain", line, rival.name.encode())

        def read(name):
            line = f"secret get {place} {name} {PASSCODE}"
            return self.runner.insist("secret get", line, expect=[0, NOT_FOUND]).stdout

        results = self.race(write)
        assert read("old") == OLD, "A migration lost an item."
        found = [read(rival.name) for rival in self.rivals]
        for rival, result, value in zip(self.rivals, results, found):
            new = rival.name.encode()
            assert value == self.runner.settle(result, b"", new, lambda v=value: v)
        assert version(home / "keychain.sqlite") == 1 + any(found), "Half migrated."
        shutil.rmtree(home)

    def registry(self):
        folder = self.runner.folder / "converting"
        folder.mkdir()
        (folder / "registry").touch(0o600)
        (folder / "registry").write_bytes(REGISTRY)
        (folder / "key").write_text(os.urandom(16).hex())
        keyless = f"verifier --db {folder}/registry check-otp --json"
        line = f"{keyless} --registry-key {folder}/key"

        def spend(run, kind, otp, expect=(0, REFUSED)):
            result = run(kind, line, otp, expect)
            if result and result.returncode:
                assert json.loads(result.stderr)["error"]["reason"] == "otp-replayed"
            return result

        results = self.race(
            lambda rival: spend(rival.attempt, "migration: registry", FRESH_OTP)
        )
        results.append(spend(self.runner.insist, "verifier check-otp", FRESH_OTP))
        accepted = sum(result.returncode == 0 for result in results if result)
        # One that was killed may have spent it, and not said so.
        assert accepted == 1 or (accepted == 0 and not all(results)), (
            f"An OTP was accepted {accepted} times."
        )
        spend(self.runner.insist, "verifier check-otp", SPENT_OTP, [REFUSED])
        self.runner.insist("verifier check-otp", keyless, SPENT_OTP, [LOCKED])
        assert version(folder / "registry") == 1
        shutil.rmtree(folder)
