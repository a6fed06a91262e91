"""What a set of figures was measured on."""

import os
import platform
import re
from pathlib import Path

from bench_machine import BenchMachine
from harness import REPOSITORY

VERSIONS = {
    "swtpm": ("swtpm", "--version"),
    "OpenSSL": ("openssl", "version"),
    "tpm2-tools": ("tpm2_sign", "--version"),
    "systemd": ("systemd-creds", "--version"),
}


def describe(bench: BenchMachine) -> str:
    def version(words: tuple[str, ...]) -> str:
        found = re.search(r"(?<![\w.])v?(\d[\d.]*)", bench.tool(*words).decode())
        return found[1].rstrip(".") if found else "of unknown version"

    def file_system(folder: Path) -> str:
        return bench.tool("df", "--output=fstype", folder).decode().split()[-1]

    # conda-forge's age does not know its version, but its package does.
    packages = (REPOSITORY / ".build/age/conda-meta").glob("age-*.json")
    age = next((p.name.split("-")[1] for p in packages), None)

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {version(w)}" for name, w in VERSIONS.items())
    return (
        f"{len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else platform.machine()}; "
        f"memory is {file_system(bench.memory)} and the disk {file_system(bench.folder)}; "
        f"{versions}, age {age or version(('age', '--version'))}."
    )
