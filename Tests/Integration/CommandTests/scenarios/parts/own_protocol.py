"""A client of the agent's own protocol, written from docs/reference/agent-protocol.md."""

import socket

KEYS, CERTIFICATES, SIGN, AGREE, LIST, GET, SET, DELETE, HASH = range(1, 10)
DONE, ITEM, WAITING, FAILURE = range(128, 132)


def frame(kind, fields, version=1):
    body = bytes([version, kind])
    for tag, value in sorted(fields.items()):
        body += bytes([tag]) + len(value).to_bytes(4, "big") + value
    return len(body).to_bytes(4, "big") + body


def connect(name):
    client = socket.socket(socket.AF_UNIX)
    client.connect(f"{name}.sock")
    return client


def receive(client):
    """The kind and fields of the next reply."""
    length = int.from_bytes(client.recv(4, socket.MSG_WAITALL), "big")
    body = client.recv(length, socket.MSG_WAITALL)
    assert body[0] == 1
    fields, rest = {}, body[2:]
    while rest:
        end = 5 + int.from_bytes(rest[1:5], "big")
        fields[rest[0]], rest = rest[5:end], rest[end:]
    return body[1], fields


def replies(client):
    """The items, and the fields of the last reply."""
    items = []
    while True:
        kind, fields = receive(client)
        if kind in (DONE, FAILURE):
            return items, fields
        if kind == ITEM:
            items.append(fields)


def ask(client, kind, fields):
    client.sendall(frame(kind, fields))
    return replies(client)


def outcome(client, kind, fields):
    return ask(client, kind, fields)[1].get(40, b"ok").decode()


def signing(client, key):
    """The fields that ask for a signature by a stored key."""
    [listed], _ = ask(client, KEYS, {1: key.encode()})
    return {1: listed[1], 2: listed[2], 6: bytes(32)}
