"""A client of version 1 of the agent's protocol, as release 2 documented it. Every later agent must serve it unchanged.

It sends every kind of request to agent.sock, among the files of the folder `2`.
"""

import base64
import hashlib
import socket
import sys
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

KEYS, CERTIFICATES, SIGN, AGREE, LIST, GET, SET, DELETE = range(1, 9)
HASH, FIND, ADD, UPDATE, DELETE_FOUND, CREATE, AUTHENTICATE, DESCRIBE = range(9, 17)
DONE, ITEM, WAITING, FAILURE = range(128, 132)
GENERIC, INTERNET, KEY, KEYRING = range(1, 5)
NO_RULES, PASSCODE = bytes(4), bytes([1, 0, 0, 0])
DIGEST = hashlib.sha256(b"message").digest()
# Each class of item that has a value, with its attributes and its collection.
ITEMS = {
    GENERIC: ({"svce": b"\1app", "acct": b"\1me", "gena": b"\2\0\xff"}, b""),
    INTERNET: (
        {"srvr": b"\1mail.example", "port": b"\3" + (993).to_bytes(8, "big")},
        b"",
    ),
    KEYRING: ({"site": b"\1git.example"}, b"work"),
}

agent = socket.socket(socket.AF_UNIX)
agent.connect("agent.sock")


def counted(value, size=4):
    return len(value).to_bytes(size, "big") + value


def join(fields, size=2):
    return b"".join(bytes([tag]) + counted(fields[tag], size) for tag in sorted(fields))


def split(rest, size=2):
    fields = {}
    while rest:
        end = 1 + size + int.from_bytes(rest[1 : 1 + size], "big")
        fields[rest[0]], rest = rest[1 + size : end], rest[end:]
    return fields


def exchange(kind, fields):
    """The kind of the last reply, its fields, and the items before it."""
    agent.sendall(counted(bytes([1, kind]) + join(fields, 4)))
    items = []
    while True:
        length = int.from_bytes(agent.recv(4, socket.MSG_WAITALL), "big")
        body = agent.recv(length, socket.MSG_WAITALL)
        assert body[0] == 1 and body[1] in (DONE, ITEM, WAITING, FAILURE), body
        if body[1] == ITEM:
            items.append(split(body[2:], 4))
        elif body[1] != WAITING:
            return body[1], split(body[2:], 4), items


def ask(kind, fields):
    last, answer, items = exchange(kind, fields)
    assert last == DONE, (kind, answer)
    return answer or items


def refusal(kind, fields):
    last, error, _ = exchange(kind, fields)
    assert last == FAILURE and error[41], error
    return error


def attributes(pairs):
    return b"".join(
        counted(name.encode()) + counted(pairs[name]) for name in sorted(pairs)
    )


def query(kind, pairs):
    return {35: join({1: bytes([kind]), 2: attributes(pairs)})}


def add(kind, pairs, collection, value):
    reference = hashlib.sha256(attributes(pairs)).digest()[:16]
    details = {
        1: bytes([kind]),
        2: reference,
        3: attributes(pairs),
        4: collection,
        5: b"text/plain",
    }
    content = {24: value} if value else {}
    details |= {} if value else {7: b""}
    return ask(ADD, {23: b"label", 25: NO_RULES, 34: join(details)} | content)


def value_of(item):
    return ask(
        GET, {tag: item[tag] for tag in (20, 21, 22)} | {33: split(item[34])[2]}
    )[8]


def verify(public, signature):
    pair = (int.from_bytes(half, "big") for half in (signature[:32], signature[32:]))
    algorithm = ec.ECDSA(utils.Prehashed(hashes.SHA256()))
    public.verify(utils.encode_dss_signature(*pair), DIGEST, algorithm)


def point_of(public):
    return public.public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    )


def public_key_in(file):
    """In a key file's first block, x and y follow the curve, the null KDF and x's length."""
    rest = base64.b64decode(file.split(b"-----")[2]).split(b"\0\3\0\x10\0\x20", 1)[1]
    point = b"\4" + rest[:32] + rest[34:66]
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)


def fill():
    for kind, (pairs, collection) in ITEMS.items():
        add(kind, pairs, collection, b"value %d" % kind)
    add(KEY, {"atag": b"\2tag"}, b"", None)


def read_export():
    for kind, (pairs, collection) in ITEMS.items():
        [item] = ask(FIND, query(kind, pairs))
        details = split(item[34])
        assert (item[23], details[4], details[5]) == (
            b"label",
            collection,
            b"text/plain",
        )
        assert value_of(item) == b"value %d" % kind
    assert ask(GET, {20: b"api", 21: b"ci", 22: b""})[8] == b"token"


def read():
    read_export()
    [item] = ask(FIND, query(KEY, {"atag": b"\2tag"}))
    public = public_key_in(item[3])
    named = {33: split(item[34])[2], 2: point_of(public)}
    verify(public, ask(SIGN, named | {6: DIGEST})[8])


def use_keys():
    public = serialization.load_pem_public_key(Path("given/fleet.pub").read_bytes())
    [plain] = [key for key in ask(KEYS, {}) if key[1] == b"plain"]
    assert (plain[2], plain[4], plain[5]) == (point_of(public), b"\3", b"\7"), plain
    named = {1: b"plain", 2: plain[2]}
    verify(public, ask(SIGN, named | {6: DIGEST, 9: b"a reason", 10: b""})[8])
    verify(public, ask(SIGN, {3: plain[3], 6: DIGEST})[8])
    peer = ec.generate_private_key(ec.SECP256R1())
    assert ask(AGREE, named | {7: point_of(peer.public_key())})[8] == peer.exchange(
        ec.ECDH(), public
    )

    certificate = x509.load_pem_x509_certificate(Path("given/chain.pem").read_bytes())
    [listed] = ask(CERTIFICATES, {1: b"plain"})
    assert listed[12] == certificate.public_bytes(serialization.Encoding.DER)
    assert listed[13] == listed[14] == certificate.subject.public_bytes()
    assert int.from_bytes(listed[15][2:], "big") == certificate.serial_number

    ask(HASH, {16: b"\0", 17: b"\2", 18: b"mess"})
    assert ask(HASH, {16: b"\0", 18: b"age", 19: b""})[8] == DIGEST
    assert refusal(KEYS, {1: b"absent"})[40] == b"not-found"


def use_secrets():
    name = {20: b"new", 21: b"account", 22: b"group"}
    ask(SET, name | {23: b"Label", 24: b"one", 25: NO_RULES, 26: b"\0", 27: b"\0"})
    assert refusal(SET, name | {24: b"two", 26: b"\0"})[40] == b"already-exists"
    ask(SET, name | {24: b"two", 26: b"\1"})
    assert ask(GET, name | {25: NO_RULES})[8] == b"two"
    [item] = ask(LIST, {22: b"group"})
    assert (item[23], item[27], item[31], item[32]) == (
        b"Label",
        b"\0",
        b"\0",
        bytes(4),
    )
    assert len(item[29]) == len(item[30]) == 8 and item[3]
    ask(DELETE, name)
    assert ask(LIST, name) == []

    found, one = query(INTERNET, {}), (1).to_bytes(4, "big")
    assert (
        ask(UPDATE, found | {24: b"changed", 36: join({1: b"", 4: b"renamed"})})[39]
        == one
    )
    [item] = ask(FIND, found)
    assert (item[23], value_of(item)) == (b"renamed", b"changed")
    assert ask(DELETE_FOUND, found)[39] == one


def use_the_user():
    assert ask(DESCRIBE, {})[38] == b"\1"
    signing = {3: ask(CREATE, {4: b"\1", 25: PASSCODE})[3], 6: DIGEST}
    error = refusal(SIGN, signing | {10: b""})
    assert (error[40], error[43]) == (b"authentication-required", b"needs-passcode"), (
        error
    )
    reuse = {11: (300).to_bytes(4, "big")}
    ask(AUTHENTICATE, {37: b"\0"} | reuse)
    verify(public_key_in(signing[3]), ask(SIGN, signing | reuse)[8])


STEPS = {
    "fill": [fill],
    "read": [read],
    "read-export": [read_export],
    "converse": [use_keys, use_secrets, use_the_user],
}
for step in STEPS[sys.argv[1]]:
    step()
