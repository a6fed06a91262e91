"""wallet_killed.py COMMAND: a kill at any step leaves one whole wallet, and no plaintext."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from interruption import check_aftermath, kills
from scenario import enclave, shell

command = sys.argv[1]
replaces = not command.startswith("create") or command.endswith("--force")
shell("with_wallet")
seed, wallet = Path("seed").read_bytes(), Path("disk/w")
old = Path("w").read_bytes() if replaces else None


def put_back():
    shutil.rmtree("disk", ignore_errors=True)
    os.mkdir("disk")
    if old:
        wallet.write_bytes(old)


put_back()
outcomes = set()
for _ in kills(lambda: f"wallet {command}", put_back):
    is_new = (wallet.read_bytes() if wallet.exists() else None) != old
    outcomes.add(is_new)
    if is_new:
        assert enclave("wallet", "open", wallet) == seed
        key = "recovery" if command.startswith("update") else "disk/r"
        assert subprocess.check_output(["age", "-d", "-i", key, wallet]) == seed
    assert not any(b"sausage" in path.read_bytes() for path in Path("disk").iterdir())
    put_back()
assert enclave("wallet", "open", "w") == seed
check_aftermath(outcomes)
