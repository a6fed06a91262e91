"""Finding programs, and running them on a terminal of their own."""

import os
import select
import subprocess
import termios
from pathlib import Path

from harness.machine import expect
from harness.processes import PATIENCE, until


def running(word):
    """The live processes that have `word` as an argument, or as their name."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_text().split("\0")
        except OSError:
            continue
        if word in words or Path(words[0]).name == word:
            found.append(int(folder.name))
    return found


class Terminal:
    """A program with a controlling terminal. Its errors go there too."""

    def __init__(self, command, **options):
        self.master, self.slave = os.openpty()
        self.settings = termios.tcgetattr(self.slave)
        self.shown = b""
        self.position = 0
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=self.slave,
            stdout=subprocess.PIPE,
            stderr=self.slave,
            **options,
        )

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.shown += os.read(self.master, 4096)
        return self.shown

    def sees(self, text):
        wanted = text.encode()
        until(
            lambda: (
                self.process.poll() is not None
                or wanted in self.read()[self.position :]
            ),
            text,
        )
        assert wanted in self.read()[self.position :], f"No '{text}' in {self.shown}"
        self.position = self.shown.index(wanted, self.position) + len(wanted)
        return self

    def asks(self, label):
        self.sees(label)
        until(lambda: not termios.tcgetattr(self.slave)[3] & termios.ECHO, "no echo")
        return self

    def type(self, keys):
        os.write(self.master, keys.encode())
        return self

    def ends(self, status, *phrases):
        """Also checks that the terminal is as it was, with no input left over."""
        output = self.process.communicate(timeout=PATIENCE)[0]
        result = subprocess.CompletedProcess(
            self.process.args, self.process.returncode, output, self.read().decode()
        )
        expect(result, status, *phrases)
        assert termios.tcgetattr(self.slave) == self.settings, "Terminal not restored."
        self.type("\n")
        assert os.read(self.slave, 4096) == b"\n", "Input was left for the shell."
        return result
