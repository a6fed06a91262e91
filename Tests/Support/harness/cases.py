"""Listing, choosing and running a suite's cases, and its report."""

import argparse
import enum
import multiprocessing
import os
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from types import ModuleType
from typing import TextIO

from harness import Skipped


class Verdict(enum.Enum):
    PASSED = "ok"
    FAILED = "FAILED"
    SKIPPED = "skipped"


@dataclass
class Outcome:
    verdict: Verdict = Verdict.PASSED
    note: str = ""
    # Whatever the suite wants to add up over its cases.
    counts: Counter[str] = field(default_factory=Counter)


# It fails by raising, and is skipped by raising Skipped. It need return nothing.
Case = Callable[[], Outcome | None]


def tests_in(*modules: ModuleType) -> dict[str, Case]:
    """The functions whose names start with test_, in order."""
    return {
        name: function
        for module in modules
        for name, function in vars(module).items()
        if name.startswith("test_")
    }


def parser(command: str, description: str | None = None) -> argparse.ArgumentParser:
    """With the arguments that `choose` reads."""
    made = argparse.ArgumentParser(command, description=description)
    add = made.add_argument
    add("words", nargs="*", metavar="WORD", help="run the cases with one in their name")
    add("--list", action="store_true", help="name the cases, and run none")
    return made


def choose(names: Iterable[str], options: argparse.Namespace) -> list[str]:
    """The names that the command line asks for. It exits after --list, or if a word is in no name."""
    names = list(names)
    for word in options.words:
        if not any(word in name for name in names):
            print(f"No case has '{word}' in its name. See --list.", file=sys.stderr)
            sys.exit(2)
    words = options.words or [""]
    chosen = [name for name in names if any(word in name for word in words)]
    if options.list:
        print(*chosen, sep="\n")
        sys.exit(0)
    return chosen


def judge(case: Case) -> Outcome:
    try:
        return case() or Outcome()
    except Skipped as reason:
        # CI has all that the tests need, so a skip there hides a fault.
        is_allowed = os.environ.get("CI") != "true"
        return Outcome(Verdict.SKIPPED if is_allowed else Verdict.FAILED, str(reason))
    except Exception:  # noqa: BLE001
        return Outcome(Verdict.FAILED, f"\n{traceback.format_exc()}")


class Report:
    """Prints a line for each case as it ends."""

    def __init__(self, stream: TextIO = sys.stdout) -> None:
        if not __debug__:
            sys.exit("The checks are assertions, which PYTHONOPTIMIZE removes.")
        self.stream = stream
        self.verdicts: Counter[Verdict] = Counter()
        self.counts: Counter[str] = Counter()

    @property
    def has_failed(self) -> bool:
        return self.verdicts[Verdict.FAILED] > 0

    def run(self, cases: Mapping[str, Case], jobs: int | None = None) -> None:
        """With `jobs`, the cases run in that many other processes."""
        outcomes = _in_parallel(cases, jobs) if jobs else map(judge, cases.values())
        for name, outcome in zip(cases, outcomes, strict=True):
            self.verdicts[outcome.verdict] += 1
            self.counts += outcome.counts
            note = outcome.note and f": {outcome.note}"
            self.say(f"{outcome.verdict.value} {name}{note}")

    def say(self, line: str) -> None:
        print(line, file=self.stream, flush=True)

    def finish(self) -> int:
        """Prints the last line, and gives the exit status. A run of no case at all fails."""
        if skipped := self.verdicts[Verdict.SKIPPED]:
            self.say(f"{skipped} skipped")
        passed, failed = self.verdicts[Verdict.PASSED], self.verdicts[Verdict.FAILED]
        self.say(f"{passed} passed, {failed} failed")
        return 1 if failed or not self.verdicts else 0


# A closure cannot be sent to another process, but a forked one finds it here.
_inherited: dict[str, Case] = {}


def _judge_inherited(name: str) -> Outcome:
    return judge(_inherited[name])


def _in_parallel(cases: Mapping[str, Case], jobs: int) -> Iterator[Outcome]:
    _inherited.update(cases)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        yield from pool.map(_judge_inherited, cases)
