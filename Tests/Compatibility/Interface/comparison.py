"""Holds today's interface against a listing, to which lines are only ever added."""

ADVICE_ON_LOST = "What was lost breaks users' programs, so put it back."
ADVICE_ON_NEW = "What is new is promised for good once --update lists it."


def compare(listing, present, update):
    """Returns what is wrong, as lines to show. While anything is lost, `update` adds nothing."""
    promised = set(listing.read_text().splitlines())
    lost = [f"lost: {line}" for line in sorted(promised - present)]
    new = [f"new: {line}" for line in sorted(present - promised)]
    if lost:
        return [*lost, *new, ADVICE_ON_LOST]
    if new and not update:
        return [*new, ADVICE_ON_NEW]
    if new:
        listing.write_text("".join(f"{line}\n" for line in sorted(present)))
    return []
