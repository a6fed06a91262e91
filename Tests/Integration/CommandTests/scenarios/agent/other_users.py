"""Another user is dropped, whatever the modes allow, unless a confined socket names them. They get no one's answer."""

# Needs: root

import json
import os
from pathlib import Path

from own_protocol import SIGN, connect, outcome, signing
from scenario import shell

shell(
    "with_passcode; answering right; serve own; serve shared -k each --allow-user nobody --reuse 1h"
)
os.chmod(".", 0o711)
os.chmod("own.sock", 0o666)


def connect_as(user, name):
    os.seteuid(user)
    client = connect(name)
    os.seteuid(0)
    return client


for user, name in (65534, "own"), (1234, "shared"):
    assert connect_as(user, name).recv(1) == b""
    record = json.loads(Path(f"{name}.log").read_text())
    assert (record["uid"], record["outcome"]) == (user, "policy-not-met")

for user in 0, 65534, 0, 65534:
    client = connect_as(user, "shared")
    assert outcome(client, SIGN, signing(client, "each")) == "ok"
shell("was_asked 2; tail -1 last-asked | has 'user nobody'")
