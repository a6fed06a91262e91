"""`unlock`, killed at any step, can be run again.

After a reboot it has the most to do: it sets up both tokens, and writes both indices.
"""

import os
from pathlib import Path

from harness.swtpm import Swtpm
from interruption import check_aftermath, indices, kills, ok, run
from scenario import shell

shell("with_passcode")


def reboot():
    Swtpm(Path(), Path(os.environ["ENCLAVE_TPM"].split("path=")[1])).reboot()


reboot()
outcomes = set()
for _ in kills(lambda: "unlock --passcode-file right", reboot):
    outcomes.add(run("sign -k unlocked message"))
    ok(
        "unlock --passcode-file right",
        "sign -k unlocked message",
        "sign -k first message",
    )
    reboot()
assert outcomes == {0, 6} and len(indices()) == 3
check_aftermath(outcomes)
