"""A migration of the vault v, killed at any step, loses nothing. `before` is a copy."""

import os
import shutil
from pathlib import Path

from interruption import check_aftermath, kills, ok
from scenario import enclave

history = enclave("vault", "history", "v", "todo")


def put_back():
    shutil.rmtree("v")
    shutil.copytree("before", "v")


outcomes = set()
for _ in kills(lambda: "vault migrate v", put_back, at_tpm=False):
    outcomes.add(len(os.listdir("v/records")))
    for _ in range(2):
        assert enclave("vault", "history", "v", "todo") == history
        assert [enclave("vault", "get", "v", name) for name in ("todo", "other")] == [
            b"second",
            b"other",
        ]
        ok("vault migrate v")
    assert len([path for path in Path("v").rglob("*") if path.is_file()]) == 4
    put_back()
check_aftermath(outcomes)
