"""No kill of `key rotate` loses a key."""

from interruption import kills
from scenario import enclave, shell

shell("keys k; enclave encrypt -k k message -o first.box; cp first.box last.box")
outcomes, known = set(), enclave("key", "public", "k")


def note_the_newest():
    global known
    shell("enclave encrypt -k k message -o last.box --force")
    known = enclave("key", "public", "k")


for _ in kills(lambda: "key rotate k", note_the_newest):
    for box in ("first.box", "last.box"):
        assert enclave("decrypt", "-k", "k", box) == b"hello\n"
    outcomes.add(enclave("key", "public", "k") == known)
    note_the_newest()
assert len(outcomes) == 2
shell("no_leftovers")
