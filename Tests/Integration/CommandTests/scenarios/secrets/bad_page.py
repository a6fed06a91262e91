"""A ruined page of the keychain's file hides only the items that were on it."""

import json
import os
import subprocess
from pathlib import Path

from scenario import enclave

accounts = [f"account-{number}" for number in range(6)]
for account in accounts:
    name = ("--service", "s", "--account", account)
    enclave("secret", "set", *name, "--label", f"label of {account}", input=bytes(3000))

path = Path(os.environ["ENCLAVE_HOME"], "keychain.sqlite")
contents = bytearray(path.read_bytes())
page_size = int.from_bytes(contents[16:18])
start = contents.index(b"label of account-2") // page_size * page_size
contents[start : start + page_size] = bytes(page_size)
path.write_bytes(contents)

listed = json.loads(enclave("secret", "list", "--json"))
assert [entry["account"] for entry in listed] == accounts
assert [entry["account"] for entry in listed if "error" in entry] == ["account-2"]
export = "enclave secret export -o part --backup-password-file message --json"
result = subprocess.run(export.split(), capture_output=True, check=False)
assert (result.returncode, json.loads(result.stdout)["exported"]) == (10, 5)
