"""`passcode remove`, killed at any step, leaves the passcode whole or gone."""

import json
import shutil

from interruption import HOME, check_aftermath, indices, kills, ok, run
from scenario import enclave, shell

shell("with_passcode")


def renew():
    shutil.rmtree(HOME + "/keys")
    ok(
        "passcode set --passcode-file right",
        "key create unlocked --accessible when-unlocked",
    )
    ok("key create first --accessible after-first-unlock")


outcomes = set()
for _ in kills(lambda: "passcode remove --yes", renew):
    survives = json.loads(enclave("status", "--json"))["passcode"]
    outcomes.add(survives)
    assert run("sign -k unlocked message --passcode-file right") == (
        0 if survives else 12
    )
    if survives:
        ok("sign -k first message")
    else:
        assert indices() == []
        renew()
    assert len(indices()) == 3
check_aftermath(outcomes)
