"""Tests the Secret Service. Each case has a new TPM, home and bus."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import client_tests
import fault_tests
import import_tests
import interface_tests
import lock_tests
import process_tests
from harness import cases
from harness.processes import unwind_on_signals
from world import World


def run(test, seed):
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        World(Path(folder), seed) as world,
    ):
        try:
            test(world)
        except Exception as error:
            error.add_note(f"The end of the agent's log:\n{world.log()[-1000:]}")
            raise


def main():
    parser = cases.parser("Scripts/test keyring", __doc__)
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    options = parser.parse_intermixed_args()
    modules = (client_tests, fault_tests, interface_tests, lock_tests)
    known = cases.tests_in(*modules, process_tests, import_tests)
    names, report = cases.choose(known, options), cases.Report()
    unwind_on_signals()
    chosen = {name: partial(run, known[name], options.seed) for name in names}
    report.run(chosen, len(os.sched_getaffinity(0)) + 1)
    return report.finish()


sys.exit(main())
