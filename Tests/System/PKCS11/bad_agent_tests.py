"""A socket that says what no agent should."""

import itertools
import socket
import threading
from contextlib import suppress

from cryptoki import refused
from harness.machine import expect
from world import DIGEST

DONE, ITEM, WAITING, FAILURE = range(128, 132)
LONGEST_FRAME = 1_114_112
KEY = {1: b"device", 2: b"\x04" + bytes(64), 4: b"\x03", 5: b"\x03"}


def counted(data):
    return len(data).to_bytes(4) + data


def frame(kind, fields=None):
    encoded = (bytes([tag]) + counted(value) for tag, value in (fields or {}).items())
    return counted(bytes([1, kind]) + b"".join(encoded))


LISTING = [frame(ITEM, KEY), frame(DONE)]


class Script:
    """Answers each request with `replies`, and then hangs up unless it `stays`."""

    def __init__(self, world):
        self.replies, self.stays, self.requests = LISTING, False, 0
        self.listener = socket.create_server(str(world / "bad"), family=socket.AF_UNIX)
        world.variables["ENCLAVE_AGENT"] = str(world / "bad")
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while True:
            with self.listener.accept()[0] as client, suppress(ConnectionError):
                while length := int.from_bytes(client.recv(4, socket.MSG_WAITALL)):
                    client.recv(length, socket.MSG_WAITALL)
                    self.requests += 1
                    replies, stays = self.replies, self.stays
                    for reply in replies:
                        client.sendall(reply, socket.MSG_NOSIGNAL)
                    if not stays:
                        break


def test_a_malformed_listing_is_an_error(world):
    script, whole = Script(world), b"".join(LISTING)
    wrong_keys = [{1: b""}, {1: b"x" * 129}, {1: b"a\0b"}, {2: bytes(64)}, {4: b""}]
    wrong_frames = [
        *(frame(ITEM, KEY | change) for change in wrong_keys),
        frame(ITEM, dict(reversed(KEY.items()))),
        frame(7),
        counted(b""),
        counted(b"\x02\x80"),
        counted(b"\x01\x80\x01\x00"),
        counted(b"\x01\x80\x01\xff\xff\xff\xff"),
        frame(DONE, {99: bytes(LONGEST_FRAME - 6)}),
    ]
    for reply in [
        *(whole[:length] for length in range(len(whole))),
        *(wrong + frame(DONE) for wrong in wrong_frames),
        frame(ITEM, KEY) + frame(FAILURE, {40: b"not-found"}),
    ]:
        script.replies = [reply]
        with refused("CKR_DEVICE_ERROR"):
            world.session.find(CKA_CLASS="CKO_PRIVATE_KEY")
    # Fields of a later release are passed over, up to the longest frame.
    longest = frame(DONE, {99: bytes(LONGEST_FRAME - 7)})
    script.replies = [frame(ITEM, KEY | {200: b"new"}), longest]
    assert world.session.labels(CKA_CLASS="CKO_PRIVATE_KEY") == [b"device"]
    # A key where a certificate is due.
    with refused("CKR_DEVICE_ERROR"):
        world.session.find(CKA_CLASS="CKO_CERTIFICATE")


def test_an_endless_answer_is_cut_off(world):
    script = Script(world)
    large = frame(ITEM, KEY | {99: bytes(1 << 20)})
    for reply in (frame(ITEM, KEY) * 1000, frame(WAITING) * 1000, large):
        script.replies = itertools.repeat(reply)
        with refused("CKR_DEVICE_MEMORY"):
            world.session.find()


def test_a_signature_of_the_wrong_shape_is_an_error(world):
    script, key = Script(world), world.session.key("device")
    for reply, result in (
        (frame(DONE), "CKR_DEVICE_ERROR"),
        (frame(DONE, {8: bytes(63)}), "CKR_DEVICE_ERROR"),
        (frame(DONE, {8: bytes(4096)}), "CKR_DEVICE_ERROR"),
        (frame(ITEM) + frame(DONE, {8: bytes(64)}), "CKR_DEVICE_ERROR"),
        (frame(FAILURE), "CKR_FUNCTION_FAILED"),
        (frame(FAILURE, {40: b"of-a-later-release"}), "CKR_FUNCTION_FAILED"),
    ):
        script.replies = [reply]
        with refused(result):
            world.session.sign(key, DIGEST)


def test_a_request_that_may_have_prompted_is_not_sent_again(world):
    script = Script(world)
    script.stays = True
    key = world.session.key("device")
    script.replies, script.stays, script.requests = [frame(WAITING)], False, 0
    with refused("CKR_DEVICE_ERROR"):
        world.session.sign(key, DIGEST)
    assert script.requests == 1


def test_a_silent_agent_is_given_up_on(world):
    script = Script(world)
    script.replies, script.stays = [], True
    fast_clock = ["faketime", "-f", "+0 x100"]
    command = [*fast_clock, world.compile_signer(), world.module_path, "device"]
    expect(world.execute(command, DIGEST), 1, "C_FindObjectsInit failed with 0x30")
