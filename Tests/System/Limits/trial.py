"""Runs the programs under the caps of one row."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

ENCLAVE = Path(os.environ["ENCLAVE_PROGRAM"])
EXHAUSTIVE = os.environ.get("ENCLAVE_EXHAUSTIVE") == "1"
CPU_SECONDS, HEAVY_CPU_SECONDS = 5, 120
SECONDS_UNTIL_HUNG = 900
ENDLESS = Path("/dev/zero")


def file(name, contents):
    Path(name).write_bytes(contents)
    return Path(name)


def zeros(length):
    """A file that takes no room."""
    os.truncate(file("zeros", b""), length)
    return Path("zeros")


class Trial:
    def __init__(self, row):
        self.row, self.limit = row, row.limit
        self.cpu_seconds = CPU_SECONDS
        self.program = ENCLAVE
        self.shown = set()

    def heavy(self):
        """Whether to run a case that is too large for every run."""
        self.shown.add("heavy")
        if EXHAUSTIVE:
            self.cpu_seconds = HEAVY_CPU_SECONDS
        return EXHAUSTIVE

    def command(self, line):
        caps = [f"--data={self.row.memory}", f"--cpu={self.cpu_seconds}", "--core=0"]
        return ["prlimit", *caps, self.program, *line.split()]

    def run(self, line, data=b"", status=0):
        """`data` is standard input: bytes go through a pipe, and a path is opened."""
        is_path = isinstance(data, Path)
        with open(data if is_path else os.devnull, "rb") as source:
            result = subprocess.run(
                self.command(line),
                **({"stdin": source} if is_path else {"input": data}),
                capture_output=True,
                check=False,
                # With no terminal, nothing can prompt whoever runs this.
                start_new_session=True,
                timeout=SECONDS_UNTIL_HUNG,
            )
        assert result.returncode == status, (
            f"`{line[:150]}` exits {result.returncode}, not {status}: {result.stderr[:400]}"
        )
        return result.stdout

    def accepts(self, line, data=b""):
        self.shown.add("at")
        return self.run(line, data)

    def refuses(self, line, data=b""):
        self.shown.add("past")
        self.run(line, data, self.row.status)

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
        with subprocess.Popen(
            [*wrapper, *self.command(line)], stderr=subprocess.DEVNULL
        ) as server:
            try:
                yield server
            finally:
                server.terminate()
        assert server.returncode == 0, f"The server exits {server.returncode}."
