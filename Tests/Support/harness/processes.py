"""Programs that stay running, and waiting for things to happen."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

from harness import require

Word = str | Path
Value = TypeVar("Value")

# Seconds after which a wait is taken for a hang. No test may depend on it being short.
PATIENCE = 60


def until(condition: Callable[[], Value], what: str) -> Value:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        require(time.monotonic() < deadline, f"Waited in vain for {what}.")
        time.sleep(0.005)
    return value


def connect(path: Word) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def accepts(path: Word) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def private_agents() -> list[int]:
    """The live agents that the PKCS#11 module has started in this session. They are nobody's children."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_ours = os.getsid(int(folder.name)) == os.getsid(0)
            if is_ours and b"\0agent\0--stdio\0" in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
    return found


def unwind_on_signals() -> None:
    """Turns a request to end into KeyboardInterrupt, so that servers stop and scratch folders go."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def end_as(status: int) -> NoReturn:
    """Ends this process the way that a child ended, by a signal too."""
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


class Server:
    """A program in the background. `options` are those of Popen. As a context, it runs inside and is killed after."""

    def __init__(
        self,
        command: Sequence[Word],
        is_ready: Callable[[], object],
        log: Path = Path(os.devnull),
        **options: Any,
    ) -> None:
        self.command, self.is_ready, self.log = command, is_ready, log
        self.options: dict[str, Any] = {"stdin": subprocess.DEVNULL} | options
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def process(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            raise AssertionError(f"{self.command[0]} was never started.")
        return self._process

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, command: Sequence[Word] | None = None) -> Self:
        """Returns once it is ready. `command` takes the usual one's place this time."""
        command = command or self.command
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command, stdout=log, stderr=log, **self.options
            )
        try:
            until(lambda: not self.is_running or self.is_ready(), str(command[0]))
        except BaseException:
            self.kill()
            raise
        if not self.is_running:
            said = self.log.read_text(errors="replace")
            status = self.process.returncode
            raise AssertionError(f"{command[0]} ended with status {status}. {said}")
        return self

    def ensure(self) -> None:
        if not self.is_running:
            self.start()

    def stop(self) -> int:
        """Asks it to end, and gives its status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
