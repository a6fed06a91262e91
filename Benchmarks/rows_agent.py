"""Clients that ask the SSH agent for signatures, all at once."""

import base64
import re
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench_machine import KEY, BenchMachine
from checks import signs_lines
from harness import require
from harness.relay import intercepting
from report import Result, Single
from timing import Sample

CLIENTS = 16
SIGN_REQUEST, SIGN_RESPONSE = b"\x0d", b"\x0e"


def string(contents: bytes) -> bytes:
    return len(contents).to_bytes(4, "big") + contents


def strings(wire: bytes) -> Iterator[bytes]:
    while wire:
        end = 4 + int.from_bytes(wire[:4], "big")
        yield wire[4:end]
        wire = wire[end:]


def to_sign(client: int, number: int) -> bytes:
    """What `ssh-keygen -Y sign` would send. It has no LF, so it is checked as a line."""
    digest = b"%016d%016d" % (client, number)
    return b"SSHSIG" + b"".join(map(string, (b"git", b"", b"sha256", digest)))


def ask(path: Path, key: bytes, messages: list[bytes]) -> list[bytes]:
    replies = []
    with socket.socket(socket.AF_UNIX) as agent:
        agent.connect(str(path))
        for message in messages:
            agent.sendall(
                string(SIGN_REQUEST + string(key) + string(message) + bytes(4))
            )
            length = int.from_bytes(agent.recv(4, socket.MSG_WAITALL), "big")
            require(length > 0, "The agent hung up.")
            replies.append(agent.recv(length, socket.MSG_WAITALL))
    return replies


def signature_line(reply: bytes) -> bytes:
    require(reply.startswith(SIGN_RESPONSE), "The agent refused to sign.")
    _, scalars = strings(next(strings(reply[1:])))
    raw = b"".join(scalar[-32:].rjust(32, b"\0") for scalar in strings(scalars))
    return base64.b64encode(raw) + b"\n"


def ssh_agent(bench: BenchMachine) -> Iterator[Result]:
    path = bench.memory / "agent"
    key = base64.b64decode(bench.ok("key", "public", KEY, "--format", "ssh").split()[1])
    each = bench.sizes.repeats // 4
    shares = [[to_sign(c, n) for n in range(each)] for c in range(CLIENTS)]
    lines = bench.write("lines", b"".join(m + b"\n" for share in shares for m in share))

    def burst() -> float:
        with ThreadPoolExecutor(CLIENTS) as clients:
            start = time.perf_counter()
            replies = list(clients.map(lambda share: ask(path, key, share), shares))
            seconds = time.perf_counter() - start
        output = b"".join(signature_line(r) for share in replies for r in share)
        signs_lines(bench, lines)(output)
        return seconds

    with bench.server(
        bench.words("ssh-agent --socket", path, "-k", KEY), path
    ) as agent:
        with intercepting(bench.tpm.socket) as relay:
            burst()
        seconds = [burst() for _ in range(bench.sizes.slow_rounds)]
        status = Path(f"/proc/{agent.process.pid}/status").read_text()
    peak = re.search(r"VmHWM:\s*(\d+)", status)
    label = f"`ssh-agent`: a signature, among {CLIENTS} clients"
    sample = Sample(
        label, seconds, len(relay.exchanges), int(peak[1]) if peak else None
    )
    yield Single(sample, CLIENTS * each)
