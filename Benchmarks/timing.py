"""Runs commands in turn, and measures time, TPM commands and memory."""

import os
import shutil
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench_machine import BenchMachine
from harness import require
from harness.processes import Word
from harness.relay import intercepting


@dataclass
class Job:
    """A command to time. `check` gets its standard output after every run."""

    label: str
    words: Sequence[Word]
    check: Callable[[bytes], None]
    source: Path = Path(os.devnull)
    before: Callable[[], None] = lambda: None


@dataclass
class Sample:
    label: str
    seconds: list[float] = field(default_factory=list)
    commands: int | None = None
    kibibytes: int | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def run_once(bench: BenchMachine, job: Job, prefix: Sequence[Word] = ()) -> float:
    """The seconds from spawning the command to its exit."""
    words = [str(word) for word in (*prefix, *job.words)]
    program = shutil.which(words[0], path=bench.variables["PATH"]) or words[0]
    errors = bench.memory / "errors"
    with (
        job.source.open("rb") as source,
        (bench.memory / "output").open("wb") as output,
        errors.open("wb") as messages,
    ):
        actions = [
            (os.POSIX_SPAWN_DUP2, file.fileno(), number)
            for number, file in enumerate((source, output, messages))
        ]
        start = time.perf_counter()
        child = os.posix_spawn(program, words, bench.variables, file_actions=actions)
        status = os.waitpid(child, 0)[1]
        seconds = time.perf_counter() - start
    require(status == 0, f"'{' '.join(words)}' failed. {errors.read_text()}")
    return seconds


def finish(bench: BenchMachine, job: Job) -> None:
    bench.tpm.flush()
    job.check((bench.memory / "output").read_bytes())


def probe(bench: BenchMachine, job: Job) -> Sample:
    """One run that is not timed. It counts commands and memory, and warms the caches."""
    # A child of this process would report Python's own peak, so a small parent is used.
    peak = bench.memory / "peak"
    job.before()
    with intercepting(bench.tpm.socket) as relay:
        run_once(bench, job, ("/usr/bin/time", "-f", "%M", "-o", peak))
    finish(bench, job)
    return Sample(job.label, [], len(relay.exchanges), int(peak.read_text()))


def alternate(bench: BenchMachine, rounds: int, *jobs: Job) -> list[Sample]:
    """Runs each job once a round, and reverses their order from round to round."""
    samples = [probe(bench, job) for job in jobs]
    order = list(zip(jobs, samples))
    for _ in range(rounds):
        for job, sample in order:
            job.before()
            sample.seconds.append(run_once(bench, job))
            finish(bench, job)
        order.reverse()
    return samples
