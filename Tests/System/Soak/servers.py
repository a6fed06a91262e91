"""The programs that run from start to end, and their clients."""

import base64
import multiprocessing
import shutil
import socket
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from harness.bus import Bus
from harness.processes import connect
from runner import AGENT_SOCKET, MACHINE, PRESENCE_SOCKET, SHARED_HOME, SHARED_PASSCODE
from sandbox import SCRATCH, SERVICE, as_root
from signatures import verify

# With few keys, since the agent reads them all for each request.
SSH_HOME = SCRATCH / "ssh-home"
SSH_SOCKET = SCRATCH / "ssh"
BUS_SOCKET = SCRATCH / "bus"
KEYCHAIN = SHARED_HOME / "keychain.sqlite"
FAILURE, SIGN_REQUEST, SIGN_RESPONSE = b"\x05", b"\x0d", b"\x0e"


def start_service():
    command = [SERVICE, "--socket", PRESENCE_SOCKET]
    return MACHINE.server(command, PRESENCE_SOCKET).start().process


def start_ssh_agent():
    shutil.copytree(SHARED_HOME / "keys", SSH_HOME / "keys")
    command = MACHINE.words(f"ssh-agent --socket {SSH_SOCKET} --home {SSH_HOME}")
    return MACHINE.server(command, SSH_SOCKET).start().process


def start_agent():
    line = f"agent --socket {AGENT_SOCKET} --passcode-file {SHARED_PASSCODE}"
    return MACHINE.server(MACHINE.words(line), AGENT_SOCKET).start().process


def start_secret_service():
    return Bus(MACHINE, BUS_SOCKET).start().agent().start().process


def footprint(process):
    """Private memory in KiB, and open descriptors."""
    assert process.poll() is None, f"{process.args} has ended."
    with as_root():
        status = Path(f"/proc/{process.pid}/status").read_text()
        files = []
        for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                files.append(descriptor.readlink())
    # The Secret Service keeps the keychain open between reads, but only once.
    kept = "--secret-service" in process.args and KEYCHAIN in files
    return int(status.split("RssAnon:")[1].split()[0]), len(files) - kept


def pack(*fields):
    return b"".join(struct.pack(">I", len(field)) + field for field in fields)


def unpack(wire):
    (length,) = struct.unpack_from(">I", wire)
    rest = wire[4 + length :]
    return [wire[4 : 4 + length], *(unpack(rest) if rest else [])]


def sign_by_ssh_agent(runner, key, exists=True):
    met_outage = runner.begin("ssh-agent: sign" if exists else "ssh-agent: deleted key")
    message = b"SSHSIG" + pack(b"soak", b"", b"sha256", runner.random.randbytes(32))
    form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    blob = base64.b64decode(key.public_bytes(*form).split()[1])
    with connect(SSH_SOCKET) as agent:
        agent.sendall(pack(SIGN_REQUEST + pack(blob, message) + bytes(4)))
        if runner.fate.random() < 0.01:
            runner.events["agent's clients that hung up early"] += 1
            return
        (length,) = struct.unpack(">I", agent.recv(4, socket.MSG_WAITALL))
        reply = agent.recv(length, socket.MSG_WAITALL)
    if not exists:
        assert reply == FAILURE, "The agent signed with a deleted key."
    elif reply == FAILURE and met_outage():
        runner.events["operations failed by an outage"] += 1
    else:
        log = SCRATCH / "ssh.log"
        assert reply[:1] == SIGN_RESPONSE, f"Refused: {log.read_text()[-400:]}"
        r, s = map(int.from_bytes, unpack(unpack(unpack(reply[1:])[0])[1]))
        verify(key, encode_dss_signature(r, s), message)


class LineSigner:
    """One `sign --lines` for all. It rightly ends if the TPM fails under it, so outages take its `turn` too."""

    def __init__(self, name, key):
        self.key, self.turn = key, multiprocessing.Lock()
        command = MACHINE.words(f"sign -k {name} --lines")
        self.process = MACHINE.start(command, stdin=subprocess.PIPE, stderr=None)

    def sign(self, runner):
        count = runner.random.randint(1, 9)
        lines = [runner.random.randbytes(20).hex().encode() for _ in range(count)]
        for _ in lines:
            runner.begin("sign --lines: a line")
        with self.turn:
            self.process.stdin.write(b"\n".join(lines) + b"\n")
            self.process.stdin.flush()
            answers = [self.process.stdout.readline() for _ in lines]
        for line, answer in zip(lines, answers):
            verify(self.key, base64.b64decode(answer), line)
