"""After `lock` is killed at any step, the next one revokes copies of the token, or says what will."""

import os
import shutil

from interruption import check_aftermath, indices, kills, ok, run
from scenario import shell

shell("with_passcode")


def steal():
    ok("unlock --passcode-file right")
    shutil.copytree(os.environ["ENCLAVE_RUNTIME_DIR"], "stolen", dirs_exist_ok=True)
    assert (
        run("sign -k unlocked message", ENCLAVE_RUNTIME_DIR=os.path.abspath("stolen"))
        == 0
    )


steal()
outcomes = set()
for _ in kills(lambda: "lock", steal):
    outcomes.add(run("sign -k unlocked message"))
    # A token that was revoked and not yet dropped looks just like one that a thief has changed.
    if (status := run("lock")) != 0:
        assert status == 6
        ok("unlock --passcode-file right", "lock")
    assert (
        run("sign -k unlocked message", ENCLAVE_RUNTIME_DIR=os.path.abspath("stolen"))
        == 6
    )
    steal()
assert outcomes == {0, 6} and len(indices()) == 3
check_aftermath(outcomes)
