"""A client that speaks the protocol of the SSH agent at agent.sock itself."""

import base64
import socket
import time
from pathlib import Path

from scenario import enclave

FAILURE, LIST = bytes([5]), bytes([11])


def string(data):
    return len(data).to_bytes(4, "big") + data


def connect():
    client = socket.socket(socket.AF_UNIX)
    client.connect("agent.sock")
    return client


def reply(client):
    return client.recv(
        int.from_bytes(client.recv(4, socket.MSG_WAITALL), "big"), socket.MSG_WAITALL
    )


def ask(client, message):
    client.sendall(string(message))
    return reply(client)


def signing(key, data=bytes(1)):
    blob = base64.b64decode(enclave("key", "public", key, "--format", "ssh").split()[1])
    return bytes([13]) + string(blob) + string(data) + bytes(4)


def wait_for_log(words):
    while words not in Path("agent.log").read_text():
        time.sleep(0.01)


def refuse_at_once(keys):
    """Asks for a signature by each key, all before the first answer, and expects no signature."""
    requests = [(connect(), string(signing(key))) for key in keys]
    for client, request in requests:
        client.sendall(request)
    assert all(reply(client) == FAILURE for client, _ in requests)
