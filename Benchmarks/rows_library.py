"""Repeated work in one Swift process, and the verifier."""

from collections.abc import Iterator
from pathlib import Path

from bench_machine import KEY, PAYLOAD, BenchMachine
from checks import equals
from harness.processes import Word
from programs import swift_helper
from report import Result, Single
from timing import Job, alternate, probe

AUDIENCE = "https://bank.example"


def self_timed(bench: BenchMachine, label: str, *words: Word) -> Single:
    """The helper times its own loop, checks the results, and prints the seconds."""
    line = [swift_helper(), *words, str(bench.sizes.repeats)]
    sample = probe(bench, Job(label, line, lambda _: None))
    sample.seconds = [float(bench.tool(*line)) for _ in range(bench.sizes.slow_rounds)]
    return Single(sample, bench.sizes.repeats)


def swift_api(bench: BenchMachine) -> Iterator[Result]:
    bench.make_key("guarded", "--require", "passcode")
    for label, operation, key in [
        ("`signature(for:)`", "sign", KEY),
        ("`blocking.signature(for:)`", "sign-blocking", KEY),
        ("`signature(for:)` in `whileLoaded`", "sign-loaded", KEY),
        ("`decrypt`", "decrypt", KEY),
        ("`signature(for:)` with the passcode", "sign", "guarded"),
    ]:
        yield self_timed(bench, f"Swift: {label}", "repeat", operation, key)


def enrol(bench: BenchMachine, registry: Path | str) -> None:
    vouching = ("--roots", bench.roots, "--account", "alice")
    audience = ("--audience", AUDIENCE)
    message = bench.ok("enroll", "request", "-k", KEY)
    message = bench.ok("verifier challenge --db", registry, *vouching, data=message)
    message = bench.ok("enroll", "respond", "-k", KEY, *audience, data=message)
    bench.ok("verifier accept --db", registry, *audience, data=message)


def verifier_check(bench: BenchMachine) -> Iterator[Result]:
    registry, request = bench.folder / "registry.sqlite", bench.folder / "request"
    verifier = ("verifier", "--db", registry)
    enrol(bench, registry)

    def sign_afresh() -> None:
        words = ("request", "sign", "-k", KEY, "--audience", AUDIENCE, bench.payload)
        request.write_bytes(bench.ok(*words))

    check = (bench.program, *verifier, "check", "--audience", AUDIENCE, request)
    job = Job("`verifier check`, on disk", check, equals(PAYLOAD), before=sign_afresh)
    yield Single(alternate(bench, bench.sizes.short_rounds, job)[0])

    result = self_timed(
        bench, "Swift: `Verifier.check`, on disk", "check", registry, AUDIENCE
    )
    # Those commands signed the requests, before the clock started.
    result.sample.commands = 0
    yield result
