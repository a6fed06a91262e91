"""Random challenges are signed, and what the key's other uses sign is not."""

import base64
import random

from agent_client import FAILURE, ask, connect, signing, string, wait_for_log
from scenario import enclave, shell

shell("keys a; start_agent; enclave key public a --format ssh > a.ssh")
client, chance = connect(), random.Random(1)
start = signing("a", b"")[: -len(string(b"") + bytes(4))]


def answer(data):
    return ask(client, start + string(data) + bytes(4))


for length in [32] * 100 + [64, 128, 1024] * 5:
    challenge = chance.randbytes(length).replace(b"\0", b"\1")
    assert answer(challenge)[0] == 14, challenge
shell("SSH_AUTH_SOCK=agent.sock ssh-add -T" + " a.ssh" * 200)

token = enclave("jwt", "-k", "a", input=b"{}")
request = enclave("request", "sign", "-k", "a", "--audience", "https://example.org")
unencoded = base64.urlsafe_b64encode(b'{"alg":"ES256","b64":false,"crit":["b64"]}')
for data in (
    token.rpartition(b".")[0],
    request.rpartition(b".")[0],
    unencoded + b".\xff\0",
    '{"event":"paid","to":"Zoë"}\n'.encode(),
    b"a line of a log",
):
    assert answer(data) == FAILURE, data
wait_for_log("forge a token")
