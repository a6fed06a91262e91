"""Runs the case of each row of docs/limits.md. For Scripts/test-limits."""

import importlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import SkipTest

from table import CASES, rows
from trial import EXHAUSTIVE, Trial


def run(row, folder):
    os.chdir(folder)
    os.environ.update(
        ENCLAVE_HOME=f"{folder}/home", ENCLAVE_RUNTIME_DIR=f"{folder}/run"
    )
    trial = Trial(row)
    trial.run("key create k")
    CASES[row.name](trial)
    wanted = {"at"} if row.limit is None else {"at", "past"}
    is_partial = "heavy" in trial.shown and not EXHAUSTIVE
    assert trial.shown >= wanted or is_partial, f"The case shows only {trial.shown}."
    return "ok, in part" if is_partial else "ok"


def judge(row):
    try:
        with tempfile.TemporaryDirectory() as folder:
            return False, f"{run(row, folder)}: {row.name}"
    except SkipTest as reason:
        return os.environ.get("CI") == "true", f"skipped: {row.name}. {reason}"
    except (AssertionError, OSError, subprocess.SubprocessError):
        return True, f"FAILED: {row.name}\n{traceback.format_exc(limit=-3)}"


def main(word=""):
    for module in Path(__file__).parent.glob("*_cases.py"):
        importlib.import_module(module.stem)
    if unmatched := set(CASES) ^ {row.name for row in rows()}:
        sys.exit(f"These have a row or a case, and not both: {sorted(unmatched)}")
    chosen, failures = [row for row in rows() if word in row.name], 0
    # The largest cases must not share the machine's memory.
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1 if EXHAUSTIVE else 2, context) as pool:
        for has_failed, report in pool.map(judge, chosen):
            print(report, flush=True)
            failures += has_failed
    print(f"{len(chosen)} rows, {failures} failed")
    return 0 if chosen and not failures else 1


sys.exit(main(*sys.argv[1:]))
