"""Tests each row of docs/reference/limits.md, at its limit and past it."""

import importlib
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import EXHAUSTIVE, cases
from harness.processes import unwind_on_signals
from harness.swtpm import Swtpm
from table import CASES, rows
from trial import ROOTS, Trial


def try_row(tpm, maker, row):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        ROOTS.write_bytes(maker.root + maker.issuer)
        trial = Trial(row, Path(folder), tpm)
        trial.ok("key create k")
        CASES[row.name](trial)
    wanted = {"at"} if row.limit is None else {"at", "past"}
    is_partial = "heavy" in trial.shown and not EXHAUSTIVE
    assert trial.shown >= wanted or is_partial, f"The case shows only {trial.shown}."
    return cases.Outcome(note="in part" if is_partial else "")


def main():
    options = cases.parser("Scripts/test limits", __doc__).parse_args()
    for module in Path(__file__).parent.glob("*_cases.py"):
        importlib.import_module(module.stem)
    table = {row.name: row for row in rows()}
    if unmatched := CASES.keys() ^ table.keys():
        sys.exit(f"These have a row or a case, and not both: {sorted(unmatched)}")
    if len(table) != len(rows()):
        sys.exit("Two rows have one name.")
    names, report = cases.choose(table, options), cases.Report()
    unwind_on_signals()
    with tempfile.TemporaryDirectory() as folder:
        tpm = Swtpm(Path(folder))
        case = partial(try_row, tpm, tpm.manufacture("--lock-nvram"))
        # The largest cases must not share the machine's memory.
        jobs = 1 if EXHAUSTIVE else 2
        with tpm:
            report.run({name: partial(case, table[name]) for name in names}, jobs)
    return report.finish()


sys.exit(main())
