"""Release 1's keychain takes the second format at the first write that needs it: whole, or not at all, and locked."""

import atexit
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from interruption import HOME, kills, ok
from scenario import enclave

FROZEN = Path(__file__).parents[4] / "Frozen/1"
STORED = "simulator/keychain.sqlite"
shutil.copytree(FROZEN / "home", HOME, dirs_exist_ok=True)
shutil.copy(FROZEN / "given/passcode", "passcode")
os.chmod(Path(HOME, "simulator"), 0o700)
os.environ["ENCLAVE_TPM"] = "simulator"
atexit.register(ok, "simulator stop")


def put_back():
    Path(HOME, STORED + "-journal").unlink(missing_ok=True)
    shutil.copy(FROZEN / "home" / STORED, Path(HOME, STORED))


def contents():
    with closing(sqlite3.connect(Path(HOME, STORED))) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        version = database.execute("PRAGMA user_version").fetchone()[0]
        return version, database.execute("SELECT * FROM items").fetchall()


def read(service, account, *flags):
    return enclave("secret", "get", "--service", service, "--account", account, *flags)


_, old_rows = contents()
assert read("api", "ci") == b"token\0\xff"
ok("secret list", "secret set --service new --account a --require passcode message")
assert contents()[0] == 1
put_back()

versions = set()
command = "secret set --service new --account a message"
for _ in kills(lambda: command, put_back, at_tpm=False):
    assert read("api", "ci") == b"token\0\xff"
    version, rows = contents()
    assert rows[: len(old_rows)] == old_rows
    assert len(rows) - len(old_rows) == version - 1
    assert version == 1 or read("new", "a") == b"hello\n"
    versions.add(version)
    put_back()
assert versions == {1, 2}, versions

ok(command)
flags = ["--group", "home", "--passcode-file", "passcode"]
assert read("mail", "me", *flags) == b"hunter2"
