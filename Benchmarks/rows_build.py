"""The time of a clean build."""

import time
from collections.abc import Iterator

from bench_machine import BenchMachine
from harness import REPOSITORY
from programs import build
from report import Result, Single
from timing import Sample


def clean_build(bench: BenchMachine) -> Iterator[Result]:
    """Scripts/build itself checks that each program starts."""
    start = time.perf_counter()
    build(REPOSITORY / "Scripts/build", "--scratch-path", bench.folder / "build")
    yield Single(Sample("A clean `Scripts/build`", [time.perf_counter() - start]))
