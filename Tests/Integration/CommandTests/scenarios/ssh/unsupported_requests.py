"""What the agent cannot do fails, and the connection goes on."""

import random
import socket

from agent_client import (
    FAILURE,
    LIST,
    ask,
    connect,
    reply,
    signing,
    string,
    wait_for_log,
)
from scenario import shell

shell("keys a; start_agent")
shell("ssh-keygen -q -t ed25519 -N '' -f soft")
shell("export SSH_AUTH_SOCK=agent.sock; fails ssh-add soft; fails ssh-add -D")
client, good, chance = connect(), signing("a"), random.Random(1)
bad = [
    b"",
    bytes([27]) + string(b"query"),
    good + b"x",
    signing("a", b"e30.e30"),
    signing("a", b""),
]
bad += [good[:n] for n in range(len(good))] + [bytes(256 << 10)]
bad += [bytes([n]) + chance.randbytes(n) for n in range(256) if n != 11]
for message in bad:
    assert ask(client, message) == FAILURE, message
client.sendall(string(LIST) + string(good))
client.shutdown(socket.SHUT_WR)
assert [reply(client)[0], reply(client)[0]] == [12, 14]
wait_for_log("text or a web token")
wait_for_log("malformed request")
