"""Runs the programs under the caps of one row."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import EXHAUSTIVE
from harness.machine import Machine, expect
from harness.processes import Server

CPU_SECONDS, HEAVY_CPU_SECONDS = 5, 120
SECONDS_UNTIL_HUNG = 900
# Resident, so the program's code counts, which it does not under a row's cap.
STREAMING_MEMORY = 32 << 20
ENDLESS = Path("/dev/zero")
# The certificates of the TPM's maker.
ROOTS = Path("makers.pem")


def file(name, contents):
    Path(name).write_bytes(contents)
    return Path(name)


def zeros(length):
    """A file that takes no room."""
    os.truncate(file("zeros", b""), length)
    return Path("zeros")


class Trial(Machine):
    def __init__(self, row, folder, tpm):
        super().__init__(folder, tpm.tcti)
        self.row, self.limit = row, row.limit
        self.seconds_until_hung = SECONDS_UNTIL_HUNG
        self.shown = set()
        self._cap(CPU_SECONDS)

    def _cap(self, cpu_seconds):
        caps = [f"--data={self.row.memory}", f"--cpu={cpu_seconds}", "--core=0"]
        self.wrapper = ["prlimit", *caps]

    def heavy(self):
        """Whether to run a case that is too large for every run."""
        self.shown.add("heavy")
        if EXHAUSTIVE:
            self._cap(HEAVY_CPU_SECONDS)
        return EXHAUSTIVE

    def accepts(self, line, data=b""):
        self.shown.add("at")
        return self.ok(line, data=data)

    def streams(self, line, data=b""):
        """As `accepts`, for a command that holds little of its input at a time."""
        measured = ["/usr/bin/time", "-f", "%M", "-o", "peak", *self.words(line)]
        self.shown.add("at")
        output = expect(self.execute(measured, data)).stdout
        peak = int(Path("peak").read_text()) << 10
        assert peak < STREAMING_MEMORY, f"`{line}` takes {peak} bytes of memory."
        return output

    def refuses(self, line, data=b""):
        self.shown.add("past")
        expect(self.run(line, data=data), self.row.status)

    def holds(self, at=None, past=None):
        """For a limit that shows in something other than an exit status."""
        if at is not None:
            assert at, "What is at the limit does not work."
            self.shown.add("at")
        if past is not None:
            assert past, "What is past the limit is not refused."
            self.shown.add("past")

    def argument(self, line, data=b""):
        """Tries the command that `line` makes of a size, past the limit and at it."""
        self.refuses(line(self.limit + 1), data)
        return self.accepts(line(self.limit), data)

    def input(self, line, make):
        """Tries endless input, and what `make` makes of a size, past the limit and at it."""
        self.refuses(line, ENDLESS)
        self.refuses(line, make(self.limit + 1))
        return self.accepts(line, make(self.limit))

    def refuses_endless(self, line, start, repeated):
        """For input that stays well formed however long it goes on."""
        script = 'cat start; exec yes -- "$0"'
        file("start", start)
        with subprocess.Popen(
            ["sh", "-c", script, repeated], stdout=subprocess.PIPE
        ) as source:
            self.refuses(line, Path(f"/dev/fd/{source.stdout.fileno()}"))

    @contextmanager
    def serving(self, line, wrapper=()):
        """Does not wait for the server, since a probe would count among its clients."""
        command = [*wrapper, *self.words(line)]
        with Server(command, lambda: True, **self.setting()) as server:
            yield server
            status = server.stop()
        assert status == 0, f"The server exits {status}."
