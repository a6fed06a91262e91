"""Finds or builds the programs under test."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from harness import REPOSITORY, Skipped, require
from harness.machine import program


def build(*words: str | Path) -> None:
    status = subprocess.call(words, cwd=REPOSITORY, stdout=sys.stderr)
    require(status == 0, f"{words[0]} exited {status}.")


@cache
def enclave() -> Path:
    if os.environ.get("ENCLAVE_PROGRAM"):
        return program()
    build(REPOSITORY / "Scripts/build")
    return REPOSITORY / ".build/release/enclave"


@cache
def swift_helper() -> Path:
    """The program in Benchmarks/API."""
    name = "enclave-benchmark"
    if os.environ.get("ENCLAVE_PROGRAM"):
        if not enclave().with_name(name).is_file():
            raise Skipped(f"there is no {name} beside ENCLAVE_PROGRAM")
        return enclave().with_name(name)
    # Its flags differ from those of Scripts/build, so each would undo the other's work.
    scratch = REPOSITORY / ".build/benchmark"
    build(
        "swift", "build", "-c", "release", "--scratch-path", scratch, "--product", name
    )
    return scratch / "release" / name
