"""`passcode set`, killed at any step, is either done or cleaned up."""

import os

from interruption import HOME, check_aftermath, indices, kills, ok, run
from scenario import shell

shell("with_passcode")


def remove_passcode():
    ok("passcode remove --yes")


remove_passcode()
outcomes = set()
for step in kills(lambda: "passcode set --passcode-file right", remove_passcode):
    # Whichever of these comes next has to clean up.
    run(("status", "lock", "doctor", "unlock --passcode-file right")[step % 4])
    count = len(indices())
    assert (count, run("passcode set --passcode-file right")) in ((0, 0), (3, 4)), count
    outcomes.add(count)
    ok(
        "key create k --require passcode --accessible when-unlocked",
        "sign -k k message --passcode-file right",
    )
    ok("passcode remove --yes")
    os.remove(HOME + "/keys/k.pem")
assert indices() == []
check_aftermath(outcomes)
