"""The faults, and where each can strike an operation."""

from dataclasses import dataclass

from harness import messages, relay
from harness.relay import RETRY, Silence, afterwards, instead

HEADER = messages.HEADER.size
SLOW = ("stall", "retry for ever")
TAKES_SPACE = {"create", "write", "sync", "link", "rename", "mkdir"}
CHANGES = TAKES_SPACE | {"remove", "truncate"}


@dataclass(frozen=True)
class Fault:
    kind: str
    # Which TPM command or file operation, from 1, and what that was in a clean run.
    step: int
    target: str
    # For "cut", "shorten" and "change": which byte of the reply, and which of its bits.
    offset: int = 0
    bit: int = 0

    @property
    def is_on_disk(self):
        return self.kind in ("ENOSPC", "EIO", "kill")

    def arm(self, between):
        action, times = {
            "drop before": (instead(Silence.HANG_UP), 1),
            "drop after": (afterwards(Silence.HANG_UP), 1),
            "stall": (afterwards(Silence.STALL), 1),
            "retry once": (instead(RETRY), 1),
            # As often as ESAPI sends a command, so that the next sending is the product's own.
            "retry five times": (instead(RETRY), 5),
            "retry for ever": (instead(RETRY), None),
            "cut": (relay.cut(self.offset), 1),
            "shorten": (relay.shorten(self.offset), 1),
            "change": (relay.flip(self.offset, self.bit), 1),
        }[self.kind]
        between.arm(action, self.step, times)

    def __str__(self):
        place = f", byte {self.offset} bit {self.bit}" if self.offset else ""
        return f"{self.kind} at step {self.step} ({self.target}{place})"


def bus_faults(exchanges, random, every_byte):
    for step, exchange in enumerate(exchanges, 1):
        command, length = f"command {exchange.code:#x}", len(exchange.answer)
        for kind in (
            "drop before",
            "drop after",
            "retry once",
            "retry five times",
            *SLOW,
        ):
            yield Fault(kind, step, command)
        yield Fault("cut", step, command, random.randrange(1, length))
        offsets = [random.randrange(HEADER)]
        if length > HEADER:
            yield Fault("shorten", step, command, random.randrange(HEADER, length))
            middle = (HEADER + length) // 2
            offsets += [random.randrange(HEADER, middle)]
            offsets += [random.randrange(middle, length)]
        for offset in range(length) if every_byte else offsets:
            yield Fault("change", step, command, offset, random.randrange(8))


def disk_faults(calls):
    for step, call in enumerate(calls, 1):
        yield Fault("EIO", step, call)
        verb = call.split()[0]
        if verb in TAKES_SPACE:
            yield Fault("ENOSPC", step, call)
        # A kill before any other call leaves what a kill before the next change does.
        if verb in CHANGES:
            yield Fault("kill", step, call)
