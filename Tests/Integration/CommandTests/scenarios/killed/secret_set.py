"""`secret set`, killed at any step, leaves the old value or the new one."""

import os
import sqlite3
from pathlib import Path

from interruption import HOME, check_aftermath, kills, ok
from scenario import enclave

Path("new").write_bytes(os.urandom(200 << 10))
ok("secret set --service s --account kept message")


def put_back():
    ok("secret set --service api --account ci message")


put_back()
outcomes = set()
for _ in kills(lambda: "secret set --service api --account ci new", put_back):
    value = enclave("secret", "get", "--service", "api", "--account", "ci")
    assert value in (b"hello\n", Path("new").read_bytes())
    outcomes.add(value)
    assert sqlite3.connect(HOME + "/keychain.sqlite").execute(
        "PRAGMA integrity_check"
    ).fetchall() == [("ok",)]
    put_back()
assert enclave("secret", "get", "--service", "s", "--account", "kept") == b"hello\n"
check_aftermath(outcomes)
