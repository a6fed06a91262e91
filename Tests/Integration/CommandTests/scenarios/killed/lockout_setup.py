"""`setup`, killed at any step, never sets a password that is not on the disk."""

import json
import os
import subprocess
from pathlib import Path

from interruption import check_aftermath, kills
from scenario import enclave, shell

shell("with_passcode")


def unset_password():
    subprocess.run(
        ["tpm2_changeauth", "-cl", "-pstr:" + Path("saved").read_text().strip()],
        check=True,
    )
    os.remove("saved")


outcomes = set()
for _ in kills(lambda: "setup --lockout-password-out saved", unset_password):
    is_set = json.loads(enclave("status", "--json"))["lockoutPassword"]
    outcomes.add(is_set)
    if is_set:
        unset_password()
    Path("saved").unlink(missing_ok=True)
check_aftermath(outcomes)
