"""The Secret Service beside gnome-keyring: one client, a bus for each, and both homes on the same disk."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from bench_machine import BenchMachine
from harness import REPOSITORY
from harness.bus import Bus
from harness.machine import expect
from harness.processes import until
from harness.relay import intercepting
from report import Pair, Result, Target
from timing import Sample

PEER = "gnome-keyring"


def compile_client(bench: BenchMachine) -> Path:
    client = bench / "keyring_client"
    source = REPOSITORY / "Benchmarks/keyring_client.c"
    flags = bench.tool("pkg-config --cflags --libs libsecret-1").decode().split()
    compiler = shutil.which("cc") or "clang"
    bench.tool(compiler, "-O2", "-Wall", "-o", client, source, *flags)
    return client


def keyring(bench: BenchMachine) -> Iterator[Result]:
    client, items = compile_client(bench), 5 * bench.sizes.repeats
    ours, peer = (Bus(bench, bench.memory / f"{name}-bus") for name in ("our", "peer"))

    def run(bus: Bus, verb: str, first: int, count: int) -> float:
        words = (verb, str(first), str(count))
        result = bench.execute([client, *words], b"", **bus.variables)
        return float(expect(result).stdout)

    def compare(work: str, verb: str, count: int, target: Target) -> Pair:
        """Each round takes the next `count` items. Stores add new ones, so each of their rounds has few."""
        samples = {ours: Sample(""), peer: Sample(PEER)}

        def first(turn: int) -> int:
            return items + turn * count if verb == "store" else turn * count % items

        for bus, sample in samples.items():
            until(lambda: not bench.tpm.loaded(), "the agent to unload its key")
            with intercepting(bench.tpm.socket) as relay:
                run(bus, verb, first(0), count)
            sample.commands = -(-len(relay.exchanges) // count)
        order = [ours, peer]
        for turn in range(1, 1 + bench.sizes.short_rounds):
            for bus in order:
                samples[bus].seconds.append(run(bus, verb, first(turn), count))
            order.reverse()
        return Pair(f"Keyring of {items}, {work}", samples[ours], samples[peer], target)

    with ExitStack() as stack:
        home = str(bench / "keyring-home")
        stack.enter_context(ours)
        stack.enter_context(peer)
        agent = stack.enter_context(ours.agent(ENCLAVE_HOME=home))
        stack.enter_context(peer.gnome_keyring(bench / PEER))
        for bus in (ours, peer):
            run(bus, "store", 0, items)
            run(bus, "lookup", 0, 1)
        warm, count = Target(2.0, commands=0), items // 10
        yield compare("a warm read", "read", count, warm)
        yield compare("a warm search and read", "lookup", count, warm)
        yield compare("a store", "store", 1, Target(1.0))
        agent.stop()
