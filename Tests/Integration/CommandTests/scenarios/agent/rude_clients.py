"""Clients that idle, stop halfway, never read or pile up at a prompt stall nobody, and leave nothing behind."""

import os
import shutil
import time
from pathlib import Path

from own_protocol import (
    FAILURE,
    KEYS,
    SIGN,
    WAITING,
    connect,
    frame,
    outcome,
    receive,
    signing,
)
from scenario import shell

shutil.copy(Path(__file__).parents[1] / "parts/stuck-askpass.sh", "ask")
os.chmod("ask", 0o700)
shell("with_passcode; ENCLAVE_ASKPASS=./ask serve a")
status = Path("/proc", Path("a.pid").read_text().strip(), "status")
plain, each = (signing(connect("a"), key) for key in ("plain", "each"))


def measured(name):
    return int(status.read_text().split(f"{name}:")[1].split()[0])


# The main thread, the listener, and the one that follows the session. ThreadSanitizer has one of its own.
RESTING = 3 + ("TSAN_OPTIONS" in os.environ)

deaf = connect("a")
deaf.setblocking(False)
try:
    while True:
        deaf.send(frame(KEYS, {}) * 100)
except BlockingIOError:
    pass

waiting = []
for _ in range(64):
    waiting.append(connect("a"))
    waiting[-1].sendall(frame(SIGN, each))
    assert receive(waiting[-1])[0] == WAITING
surplus = connect("a")
surplus.sendall(frame(SIGN, each))
kind, fields = receive(surplus)
assert (kind, fields[40]) == (FAILURE, b"unavailable")

idle = []
for _ in range(400):
    idle.append(connect("a"))
    idle[-1].sendall((1 << 20).to_bytes(4, "big") + bytes(10))
assert outcome(connect("a"), SIGN, plain) == "ok"
assert idle[0].recv(1) == b""

while not (Path("pid").exists() and Path("pid").read_text()):
    time.sleep(0.01)
prompt = Path("/proc", Path("pid").read_text().strip())
assert prompt.exists()
for client in [deaf, surplus, *waiting, *idle]:
    client.close()
while prompt.exists() or measured("Threads") > RESTING:
    time.sleep(0.01)
assert outcome(connect("a"), SIGN, each) == "ok"
assert measured("VmLck") >= 4096 or "will not lock" in Path("a.log").read_text()
