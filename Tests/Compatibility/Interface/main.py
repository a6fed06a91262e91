"""Holds today's interface against the listings. See Scripts/interface."""

import argparse
import sys
from pathlib import Path

import commands
import reports
import swift_api

ROOT = Path(__file__).resolve().parents[3]


def compare(listing, present, update):
    """Returns what is wrong, as lines to show."""
    promised = set(listing.read_text().splitlines()) if listing.exists() else set()
    problems = [f"{listing.name} lost: {line}" for line in sorted(promised - present)]
    if update:
        listing.write_text("".join(f"{line}\n" for line in sorted(promised | present)))
        return problems
    added = sorted(present - promised)
    return problems + [f"{listing.name} lacks: {line}" for line in added]


def main():
    parser = argparse.ArgumentParser(prog="Scripts/interface")
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--update", action="store_true", help="add what is new")
    options = parser.parse_args()
    present = {
        "swift-api.txt": swift_api.listing(ROOT, options.build),
        "commands.txt": commands.listing(ROOT, options.build),
        "json.txt": reports.listing(ROOT, options.build),
    }
    problems = [
        problem
        for name, lines in present.items()
        for problem in compare(ROOT / "Tests/Frozen" / name, lines, options.update)
    ]
    if problems:
        advice = "What was lost breaks users' programs, so put it back. What is new is promised for good once --update lists it."
        sys.exit("\n".join([*problems, f"interface: {advice}"]))
    count = sum(map(len, present.values()))
    print(f"interface: All {count} lines are as listed.", file=sys.stderr)


main()
