"""The agent takes its sockets from systemd, or one connection as its standard input."""

import os
import socket
import subprocess
from pathlib import Path

from own_protocol import SIGN, connect, outcome, signing
from scenario import shell

shell("keys k")
listeners = [socket.socket(socket.AF_UNIX) for _ in range(2)]
for listener, name in zip(listeners, ["agent.sock", "own.sock"], strict=True):
    listener.bind(str(Path(name).absolute()))
    listener.listen()
assert [listener.fileno() for listener in listeners] == [3, 4]


def activate(*flags):
    line = 'LISTEN_PID=$$ LISTEN_FDS=2 exec enclave agent "$@"'
    return subprocess.Popen(["sh", "-c", line, "sh", *flags], pass_fds=[3, 4])


early = connect("own")
assert activate("--socket", "own.sock").wait() == 2
agent = activate("--socket", "own.sock", "--ssh-socket", "agent.sock")
assert outcome(early, SIGN, signing(early, "k")) == "ok"
shell("agent_signs k")
agent.terminate()
assert agent.wait() == 0 and os.path.exists("own.sock")

ours, theirs = socket.socketpair()
private = subprocess.Popen(["enclave", "agent", "--stdio"], stdin=theirs)
assert outcome(ours, SIGN, signing(ours, "k")) == "ok"
ours.close()
assert private.wait() == 0
shell(
    "no_leftovers; refuses 2 'Unix stream socket' -- enclave agent --stdio </dev/null"
)
