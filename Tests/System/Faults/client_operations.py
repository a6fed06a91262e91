"""The SSH agent and the age plugin. Their clients see no exit status, so one is given here."""

import base64
import json
import socket
import subprocess

from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from harness.machine import program
from harness.processes import PATIENCE, until
from operation import Operation
from peers import PAYLOAD, demand_equal, demand_signature, public_key

FAILURE, SIGN_REQUEST, SIGN_RESPONSE = b"\x05", b"\x0d", b"\x0e"
# The agent signs no text.
SSH_DATA = b"\0" + PAYLOAD


def outcome(output, complaint):
    """As the command would have ended, given that a failure must be explained."""
    if output:
        return subprocess.CompletedProcess([], 0, output, b"")
    message = complaint.decode()
    assert "TPM" in message, f"it fails with '{message}'"
    error = json.dumps({"error": {"status": 8, "message": message}})
    return subprocess.CompletedProcess([], 8, b"", error.encode())


def framed(content):
    return len(content).to_bytes(4) + content


def unframed(content):
    while content:
        end = 4 + int.from_bytes(content[:4])
        yield content[4:end]
        content = content[end:]


def ask_agent(machine, client):
    line = public_key(machine, "unlocked").public_bytes(
        Encoding.OpenSSH, PublicFormat.OpenSSH
    )
    key = base64.b64decode(line.split()[1])
    client.sendall(framed(SIGN_REQUEST + framed(key) + framed(SSH_DATA) + bytes(4)))
    reply = client.recv(4096)[4:]
    if reply == FAILURE:
        return None
    demand_equal(reply[:1], SIGN_RESPONSE)
    _, numbers = unframed(next(unframed(reply[1:])))
    return encode_dss_signature(*map(int.from_bytes, unframed(numbers)))


def sign_through_agent(machine):
    path = str(machine.root / "agent")
    with (
        machine.start(machine.words("ssh-agent --socket", path)) as agent,
        socket.socket(socket.AF_UNIX) as client,
    ):
        try:
            until(
                lambda: agent.poll() is not None or client.connect_ex(path) == 0,
                "the agent",
            )
            assert agent.poll() is None, "the agent did not start"
            client.settimeout(PATIENCE)
            signature = ask_agent(machine, client)
            if not signature:
                machine.relay.relent()
                # The same process must recover. Its timeout may be too short for a busy machine.
                again = (ask_agent(machine, client) for _ in range(20))
                assert any(again), "the agent does not recover"
        finally:
            agent.terminate()
        complaint = agent.stderr.read()
    demand_equal(agent.returncode, 0)
    return outcome(signature, complaint)


def run_age(machine, line):
    return machine.execute(["age", "-i", "identity", *line.split()])


def decrypt_through_plugin(machine):
    result = run_age(machine, "-d sealed")
    demand_equal(result.returncode, 0 if result.stdout else 1)
    return outcome(result.stdout, result.stderr)


def operations():
    yield Operation(
        "ssh-agent",
        sign_through_agent,
        lambda machine, output: demand_signature(machine, "unlocked", output, SSH_DATA),
        skips=("EIO", "ENOSPC", "kill"),
    )
    yield Operation(
        "age plugin",
        decrypt_through_plugin,
        lambda _, output: demand_equal(output, PAYLOAD),
        prepare=(
            # Or age would say only that it found no plugin.
            lambda _: program("age-plugin-enclave"),
            "age identity -k unlocked -o identity",
            lambda machine: run_age(machine, "-e -o sealed payload").check_returncode(),
        ),
        # The plugin's timeout cannot be shortened.
        skips=("EIO", "ENOSPC", "kill", "stall", "retry for ever"),
    )
