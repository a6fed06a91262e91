"""Shows that the comparison tells a break from an addition, on the help of a made-up command."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from commands import describe
from comparison import compare

RELEASED = """Seal a file.

Usage: enclave seal -k NAME [FILE] [--armor]
         [-o FILE]

Arguments:
  FILE  The input.

Flags:
  -k, --key NAME     The key.
  --armor            Write text.
  -o, --output FILE  Write here.
"""
STATUS = "error not-found exits 3"
NEEDS = "enclave seal: needs -k NAME"


def interface(text=RELEASED, status=STATUS):
    return {*describe("enclave seal", text), status}


@contextmanager
def released_listing():
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "commands.txt")
        listing.write_text("".join(f"{line}\n" for line in sorted(interface())))
        yield listing


def demand_lost(present, line):
    """Not even --update may let it pass, or write anything."""
    with released_listing() as listing:
        before = listing.read_text()
        for update in (False, True):
            problems = compare(listing, present, update)
            assert f"lost: {line}" in problems, problems
            assert listing.read_text() == before


def test_the_same_interface_passes():
    with released_listing() as listing:
        assert compare(listing, interface(), update=False) == []


def test_a_lost_flag_fails():
    text = RELEASED.replace("  --armor            Write text.\n", "")
    demand_lost(interface(text), "enclave seal: --armor")


def test_a_newly_required_flag_fails():
    demand_lost(interface(RELEASED.replace("[-o FILE]", "-o FILE")), NEEDS)


def test_a_changed_status_fails():
    demand_lost(interface(status="error not-found exits 4"), STATUS)


def test_other_forms_do_not_stand_in_for_the_released_one():
    forms = "-o FILE\n       enclave seal --all"
    demand_lost(interface(RELEASED.replace("[-o FILE]", forms)), NEEDS)


def test_an_added_form_passes_once_listed():
    form, added = "enclave seal --all\n         DIR", "enclave seal: needs --all DIR"
    for text in (
        RELEASED.replace("[-o FILE]", f"[-o FILE]\n       {form}"),
        RELEASED.replace("[-o FILE]", f"[-o FILE]\n   or: {form}"),
        RELEASED.replace("Usage: ", f"Usage: {form}\nUsage: "),
    ):
        present = interface(text)
        assert present == interface() | {added}, present
        with released_listing() as listing:
            assert compare(listing, present, update=False)[0] == f"new: {added}"
            assert compare(listing, present, update=True) == []
            assert compare(listing, present, update=False) == []
            assert {NEEDS, added} <= set(listing.read_text().splitlines())
