"""The agents and the presence service."""

import base64
import os
import select
import socket
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harness import Skipped
from harness.machine import program
from primitives import fields, sized
from table import case
from trial import SECONDS_UNTIL_HUNG, file

AGENT = "ssh-agent --socket socket"
LIST_KEYS = sized(b"\x0b")
# A request to sign with no approval, which the service denies by itself and stays on the line.
UNAPPROVED = b"\1\3\0\x46" + b"".join(bytes([tag, 0, 32]) + bytes(32) for tag in (6, 7))


@contextmanager
def clients(trial, line, wrapper=()):
    """Starts a server, and gives a function that connects to it."""
    with trial.serving(line, wrapper) as server, ExitStack() as stack:

        def connect():
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            while client.connect_ex("socket"):
                assert server.is_running, "The server has ended."
                time.sleep(0.005)
            client.settimeout(SECONDS_UNTIL_HUNG)
            return client

        yield connect


def ask(client, request):
    """The start of the answer, or nothing if the client is dropped."""
    with suppress(ConnectionError):
        client.sendall(request)
        return client.recv(1 << 16)
    return b""


def crowd(trial, connect, request):
    """Checks that the limit's number of clients are served, and that one more puts the first out."""

    def served(number):
        client = connect(number)
        assert ask(client, request), f"Client {number} is not served."
        return client

    def dropped():
        return select.select(held, [], [], 0)[0]

    held = [served(number) for number in range(trial.limit)]
    trial.holds(at=not dropped())
    served(trial.limit)
    trial.holds(past=dropped() == held[:1])


def frame(kind, values):
    body = b"".join(bytes([tag]) + sized(value) for tag, value in values.items())
    return sized(bytes([1, kind]) + body)


def whole_answer(client, request):
    """Every frame up to done or failure, which need not arrive together."""
    client.sendall(request)
    answer = b""
    while True:
        length = int.from_bytes(client.recv(4, socket.MSG_WAITALL))
        body = b""
        while len(body) < length:
            part = client.recv(length - len(body))
            assert part, "The agent hung up."
            body += part
        answer += body
        if body[1] in (128, 131):
            return answer


@case("A frame of the agent's protocol")
def own_frame(trial):
    def hashing(length):
        return frame(9, {16: b"\0", 17: b"\2", 18: bytes(length - 19)})

    with clients(trial, "agent --socket socket") as connect:
        trial.holds(past=not ask(connect(), hashing(trial.limit + 1)))
        trial.holds(at=ask(connect(), hashing(trial.limit)) == frame(128, {}))


@case("An item's attributes, as they are stored")
def attributes(trial):
    def adding(length):
        given = sized(b"gena") + sized(b"\2" + bytes(length - 13 - implied))
        details = fields(b"\1", b"", given, b"", b"")
        return frame(11, {23: b"", 24: b"value", 25: bytes(4), 34: details})

    # The account, the service and `sync` are always stored.
    implied = 13 + 13 + 21
    with clients(trial, "agent --socket socket") as connect:
        trial.holds(past=b"48 KiB" in whole_answer(connect(), adding(trial.limit + 1)))
        answer = whole_answer(connect(), adding(trial.limit))
        assert b"gena" in answer, answer[:1000]
        trial.holds(at=True)


@case("One user's requests that wait for a prompt")
def waiting_requests(trial):
    file("word", b"word")
    file("askpass", b"#!/bin/sh\nexec sleep 600\n").chmod(0o700)
    trial.ok("key create asks --require password --password-file word")
    point = trial.ok("key public asks --format x963")
    request = frame(3, {1: b"asks", 2: point, 6: bytes(32)})
    prompting = ["env", "-u", "ENCLAVE_NO_PROMPT", "ENCLAVE_ASKPASS=./askpass"]
    with clients(trial, "agent --socket socket", prompting) as connect:
        answers = [ask(connect(), request) for _ in range(trial.limit + 1)]
        trial.holds(at=set(answers[:-1]) == {frame(130, {})})
        trial.holds(past=b"Too many requests" in answers[-1])


@case("A reuse time")
def reuse_time(trial):
    trial.refuses(f"{AGENT} --reuse {trial.limit}h1s")
    with clients(trial, f"{AGENT} --reuse {trial.limit}h") as connect:
        trial.holds(at=ask(connect(), LIST_KEYS))


@case("A message to the SSH agent")
def agent_message(trial):
    key = base64.b64decode(trial.ok("key public k --format ssh").split()[1])

    def request(length):
        return sized(
            b"\x0d" + sized(key) + sized(bytes(length - len(key) - 13)) + bytes(4)
        )

    with clients(trial, AGENT) as connect:
        trial.holds(past=not ask(connect(), request(trial.limit + 1)))
        trial.holds(past=not ask(connect(), b"\xff" * 4))
        trial.holds(at=ask(connect(), request(trial.limit))[4:5] == b"\x0e")


@case("The clients of one socket")
def agent_clients(trial):
    with clients(trial, AGENT) as connect:
        crowd(trial, lambda _: connect(), LIST_KEYS)


@case("The keys that the SSH agent lists")
def agent_keys(trial):
    if not trial.heavy():
        return
    for number in range(trial.limit - 1):
        trial.ok(f"key create {number:0128}")
    with clients(trial, AGENT) as connect:
        trial.holds(at=int.from_bytes(ask(connect(), LIST_KEYS)[5:9]) == trial.limit)
        trial.ok("key create last")
        trial.holds(past=int.from_bytes(ask(connect(), LIST_KEYS)[5:9]) == trial.limit)


def service_clients(trial):
    if os.geteuid() != 0:
        raise Skipped("The service needs root.")
    trial.program = program("enclave-presenced")
    # It makes its key under /var/lib, and that must not be the machine's.
    hide = 'mount -t tmpfs tmpfs /var/lib && exec "$@"'
    return clients(trial, "--socket socket", ["unshare", "-m", "sh", "-c", hide, "sh"])


@case("A message to the service")
def service_message(trial):
    def approval(length):
        """With no polkit for root, the service reads it all and then says so."""
        start = b"presence", b"\0\x0b" + bytes(32), b"label"
        digest = b"\7\0\x20" + bytes(32)
        room = length - 4 - len(fields(*start, b"", bytes(4)) + digest)
        body = fields(*start, b"a" * room, bytes(4)) + digest
        return b"\1\2" + len(body).to_bytes(2) + body

    unavailable, malformed = b"\3\0\1\4", b"\3\0\1\7"
    with service_clients(trial) as connect:
        trial.holds(at=ask(connect(), approval(trial.limit))[4:8] == unavailable)
        trial.holds(
            past=ask(client := connect(), approval(trial.limit + 1))[4:8] == malformed
        )
        trial.holds(past=not ask(client, UNAPPROVED))


@case("One user's connections")
def user_connections(trial):
    with service_clients(trial) as connect:
        crowd(trial, lambda _: connect(), UNAPPROVED)


@case("All users' connections")
def all_connections(trial):
    Path().chmod(0o711)
    with service_clients(trial) as connect:

        def connect_as_one_of_16_users(number):
            os.seteuid(60_000 + number % 16)
            try:
                return connect()
            finally:
                os.seteuid(0)

        crowd(trial, connect_as_one_of_16_users, UNAPPROVED)
