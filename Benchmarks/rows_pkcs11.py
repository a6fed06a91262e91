"""Signing through the PKCS#11 module, against tpm2-pkcs11, and the memory of the agent behind it."""

import base64
import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench_machine import KEY, BenchMachine
from harness import PKCS11_MODULE, REPOSITORY, Skipped
from harness.processes import Server, Word, private_agents, until
from harness.relay import intercepting
from harness.swtpm import FLUSH_CONTEXT
from report import Footprint, Pair, Result, Target
from timing import Job, Sample, run_once

PEER, PEER_PIN = "tpm2-pkcs11", "1234"
IDLE_KIBIBYTES = 25 * 1024


@dataclass
class Signer:
    """A run of pkcs11_sign.c with one module. Its public key is the file `key`.pem."""

    label: str
    words: list[Word]
    key: str


def compile_host(bench: BenchMachine) -> Path:
    host, source = bench / "pkcs11_sign", REPOSITORY / "Benchmarks/pkcs11_sign.c"
    flags = ("-O2", "-Wall", "-I/usr/include/p11-kit-1")
    bench.tool(shutil.which("cc") or "clang", *flags, "-o", host, source)
    return host


def our_signer(bench: BenchMachine) -> Signer:
    module = bench.program.with_name(PKCS11_MODULE)
    if not module.is_file():
        raise Skipped(f"there is no {PKCS11_MODULE} beside ENCLAVE_PROGRAM")
    return Signer("", [compile_host(bench), module, KEY], KEY)


def peer_signer(bench: BenchMachine) -> Signer:
    store = bench / "tpm2-pkcs11"
    store.mkdir()
    bench.variables |= {
        "TPM2_PKCS11_STORE": str(store),
        "TPM2_PKCS11_TCTI": bench.tpm.tcti,
        # Otherwise it first tries FAPI, with the machine's own settings and TPM.
        "TSS2_FAPICONF": str(store / "no-fapi"),
    }
    token = f"--label peer --userpin {PEER_PIN}"
    for step in (
        "init",
        f"addtoken --pid 1 --sopin {PEER_PIN} {token}",
        f"addkey --algorithm ecc256 --key-label peer {token}",
    ):
        with flushing_after_each_tool(bench):
            bench.tool(f"tpm2_ptool {step}")
    module = next(Path("/usr/lib").glob("*/libtpm2_pkcs11.so.1"))
    export = ("--export", "pkcs11:token=peer;object=peer;type=public")
    bench.write("peer.pem", bench.tool("p11tool --provider", module, *export))
    bench.tpm.flush()
    return Signer(PEER, [compile_host(bench), module, "peer", PEER_PIN], "peer")


@contextmanager
def flushing_after_each_tool(bench: BenchMachine) -> Iterator[None]:
    """tpm2_ptool runs several of tpm2-tools, and counts on a resource manager to clean up after each."""
    folder, path = bench / "flushing-tools", bench.variables["PATH"]
    folder.mkdir(exist_ok=True)
    tools = Path(shutil.which("tpm2_flushcontext") or "").parent
    script = f'#!/bin/sh\n"{tools}/${{0##*/}}" "$@" && "{tools}/tpm2_flushcontext" -t\n'
    for name in ("create", "createprimary", "evictcontrol", "load", "unseal"):
        bench.write(f"{folder}/tpm2_{name}", script.encode()).chmod(0o700)
    bench.variables["PATH"] = f"{folder}:{path}"
    try:
        yield
    finally:
        bench.variables["PATH"] = path
        bench.tpm.flush()


@contextmanager
def resident_agent(bench: BenchMachine) -> Iterator[Server]:
    socket = bench.memory / "pkcs11-agent"
    with bench.server(bench.words("agent --socket", socket), socket) as agent:
        yield agent
        agent.stop()


def sign(
    bench: BenchMachine, signer: Signer, count: int, agent: Server | None = None
) -> tuple[float, float]:
    """Gives the seconds of the whole process, and of its signatures after the first."""
    lines = [b"Pay %d to account 42" % number for number in range(count)]
    digests = b"".join(hashlib.sha256(line).digest() for line in lines)
    job = Job("", signer.words, lambda _: None, bench.write("digests", digests))
    if agent:
        bench.variables["ENCLAVE_AGENT"] = str(agent.command[-1])
    try:
        seconds = run_once(bench, job)
    finally:
        bench.variables.pop("ENCLAVE_AGENT", None)
    until(lambda: not private_agents(), "the private agent to end")

    raw = (bench.memory / "output").read_bytes()
    texts = (base64.b64encode(raw[n : n + 64]) + b"\n" for n in range(0, len(raw), 64))
    bench.tool(
        *(bench.program, "verify", "--public-key", f"{signer.key}.pem", "--lines"),
        *("--signature", bench.write("signatures", b"".join(texts))),
        data=b"\n".join(lines) + b"\n",
    )
    return seconds, float((bench.memory / "errors").read_text().split()[-1])


def settle(bench: BenchMachine, agent: Server | None) -> None:
    """A resident agent has to unload its key by itself. The peer leaves its objects to a resource manager."""
    if agent:
        until(lambda: not bench.tpm.loaded(), "the agent to unload its key")
    bench.tpm.flush()


def commands(
    bench: BenchMachine, signer: Signer, count: int, agent: Server | None
) -> int:
    with intercepting(bench.tpm.socket) as relay:
        sign(bench, signer, count, agent)
        if agent:
            until(lambda: relay.exchanges[-1].code == FLUSH_CONTEXT, "the flush")
    settle(bench, agent)
    return len(relay.exchanges)


def compare(
    bench: BenchMachine, ours: Signer, peer: Signer, agent: Server | None
) -> Iterator[Result]:
    repeats = 5 * bench.sizes.repeats
    sides = [(ours, agent), (peer, None)]
    cold, warm = {}, {}
    for signer, its_agent in sides:
        one, many = (commands(bench, signer, n, its_agent) for n in (1, 1 + repeats))
        cold[signer.key] = Sample(signer.label, commands=one)
        warm[signer.key] = Sample(signer.label, commands=round((many - one) / repeats))
    for _ in range(bench.sizes.short_rounds):
        for signer, its_agent in sides:
            cold[signer.key].seconds.append(sign(bench, signer, 1, its_agent)[0])
            settle(bench, its_agent)
        sides.reverse()
    for _ in range(bench.sizes.long_rounds):
        for signer, its_agent in sides:
            seconds = sign(bench, signer, 1 + repeats, its_agent)[1]
            warm[signer.key].seconds.append(seconds / repeats)
            settle(bench, its_agent)
        sides.reverse()
    kind = "a running agent" if agent else "a private agent"
    for name, samples, target in (
        ("cold", cold, Target(0.5, commands=3)),
        ("warm", warm, Target(1.0, commands=1)),
    ):
        work = f"PKCS#11, {name}, {kind}"
        yield Pair(work, samples[ours.key], samples[peer.key], target)


def pkcs11_sign(bench: BenchMachine) -> Iterator[Result]:
    ours, peer = our_signer(bench), peer_signer(bench)
    yield from compare(bench, ours, peer, None)
    with resident_agent(bench) as agent:
        yield from compare(bench, ours, peer, agent)


def agent_memory(bench: BenchMachine) -> Iterator[Result]:
    signer, each = our_signer(bench), bench.sizes.items // 100

    def footprint(when: str, limit: int) -> Footprint:
        settle(bench, agent)
        status = Path(f"/proc/{agent.process.pid}/status").read_text()
        sizes = dict(re.findall(r"(\w+):\s*(\d+) kB", status))
        return Footprint(when, int(sizes["VmRSS"]), int(sizes["RssAnon"]), limit)

    with resident_agent(bench) as agent:
        yield footprint("Just started", IDLE_KIBIBYTES)
        sign(bench, signer, each, agent)
        used = footprint(f"Idle after {each:,} signatures", IDLE_KIBIBYTES)
        yield used
        for _ in range(100):
            sign(bench, signer, each, agent)
        yield footprint(f"Idle after {100 * each:,} more", used.resident)
