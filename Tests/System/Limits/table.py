"""The rows of docs/reference/limits.md, and the case that tests each."""

import re
from dataclasses import dataclass

from harness import REPOSITORY

PAGE = REPOSITORY / "docs/reference/limits.md"
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
CASES = {}


@dataclass
class Row:
    name: str
    limit: int | None
    status: int | None
    memory: int


def number(cell):
    found = re.match(r"(?:Exit )?([\d,]+) ?(\w*)", cell)
    return found and int(found[1].replace(",", "")) * UNITS.get(found[2], 1)


def rows():
    lines = [line for line in PAGE.read_text().splitlines() if line.startswith("|")]
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]
    return [Row(name, *map(number, rest)) for name, *rest in cells if any(rest)]


def case(name):
    def register(function):
        assert CASES.setdefault(name, function) is function, f"Two cases: {name}"
        return function

    return register
