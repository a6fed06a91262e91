"""Holds today's interface against the listings in Tests/Frozen."""

import sys
from functools import partial

import commands
import comparison_tests
import reports
import swift_api
from comparison import compare
from harness import REPOSITORY, cases
from harness.cases import Outcome, Verdict

LISTINGS = {
    "swift-api.txt": swift_api.listing,
    "commands.txt": commands.listing,
    "json.txt": reports.listing,
}


def check(name, update):
    present = LISTINGS[name]()
    if problems := compare(REPOSITORY / "Tests/Frozen" / name, present, update):
        return Outcome(Verdict.FAILED, "".join(f"\n  {line}" for line in problems))
    return Outcome(note=f"{len(present)} lines")


def main():
    parser = cases.parser("Scripts/test interface", __doc__)
    parser.add_argument("--update", action="store_true", help="add what is new")
    options, report = parser.parse_intermixed_args(), cases.Report()
    every = cases.tests_in(comparison_tests)
    every |= {name: partial(check, name, options.update) for name in LISTINGS}
    report.run({name: every[name] for name in cases.choose(every, options)})
    return report.finish()


sys.exit(main())
