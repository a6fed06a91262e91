"""A pruning that is killed at any step loses no current revision, and can be finished."""

import shutil
from pathlib import Path

from interruption import check_aftermath, kills, ok
from scenario import enclave

PRUNE = "vault prune v --older-than 1ms --yes"

Path("one").write_text("one")
ok("vault init v --passphrase-file one", "vault unlock v --passphrase-file one")
for text in (b"1", b"2", b"3"):
    enclave("vault", "put", "v", "n", input=text)
shutil.copytree("v", "before")


def put_back():
    shutil.rmtree("v")
    shutil.copytree("before", "v")


outcomes = set()
for _ in kills(lambda: PRUNE, put_back, at_tpm=False):
    outcomes.add(len(enclave("vault", "history", "v", "n").splitlines()))
    assert enclave("vault", "get", "v", "n") == b"3"
    ok(PRUNE)
    assert enclave("vault", "get", "v", "n") == b"3"
    assert len(list(Path("v").rglob("*.revision"))) == 2
    put_back()
check_aftermath(outcomes)
