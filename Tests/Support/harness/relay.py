"""Stands between programs and a swtpm, to count, damage, drop or rewrite what passes.

    with intercepting(tpm.socket) as relay:
        relay.arm(flip(offset=20, bit=0), step=3)
        machine.run("sign -k k message")
    assert relay.has_struck

An action is any function from an Exchange to the bytes to answer with, or to a Silence.
"""

import enum
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.messages import HEADER, code_of, message, receive, transmit

RETRY = message(0x922)


class Silence(enum.Enum):
    HANG_UP = enum.auto()
    # Keep this client and all later ones waiting, until `relent`.
    STALL = enum.auto()
    # Hang up, and refuse every later connection.
    VANISH = enum.auto()


@dataclass
class Exchange:
    command: bytes
    tpm: Path
    # What the client was given.
    answer: bytes = b""

    @property
    def code(self) -> int:
        return code_of(self.command)

    def forward(self, command: bytes | None = None) -> bytes:
        """Has the TPM run the command, or another in its place, and gives the TPM's answer."""
        return transmit(self.tpm, self.command if command is None else command)


Action = Callable[[Exchange], bytes | Silence]


def forward(exchange: Exchange) -> bytes:
    return exchange.forward()


def instead(answer: bytes | Silence) -> Action:
    """The TPM never sees the command."""
    return lambda _: answer


def afterwards(answer: bytes | Silence) -> Action:
    """The TPM runs the command, and its own answer is lost."""

    def action(exchange: Exchange) -> bytes | Silence:
        exchange.forward()
        return answer

    return action


def cut(length: int) -> Action:
    """Ends the answer early, with the old length in its header."""

    def action(exchange: Exchange) -> bytes:
        answer = exchange.forward()
        return answer[: _within(answer, length)]

    return action


def shorten(length: int) -> Action:
    """Ends the answer early, with the new length in its header."""

    def action(exchange: Exchange) -> bytes:
        answer = exchange.forward()
        end = _within(answer, length)
        return answer[:2] + end.to_bytes(4) + answer[6:end]

    return action


def flip(offset: int, bit: int) -> Action:
    """Changes one bit of the answer."""
    return lambda exchange: _flipped(exchange.forward(), offset, bit)


def flip_command(offset: int, bit: int) -> Action:
    """Changes one bit of the command."""
    return lambda exchange: exchange.forward(_flipped(exchange.command, offset, bit))


def _flipped(original: bytes, offset: int, bit: int) -> bytes:
    changed = bytearray(original)
    changed[_within(original, offset)] ^= 1 << bit
    return bytes(changed)


def _within(original: bytes, offset: int) -> int:
    # A message can be a byte or two shorter than it was in the run that chose the offset.
    return min(offset, len(original) - 1)


class Relay:
    """Listens at `path`, and passes commands to the swtpm at `tpm`."""

    def __init__(self, path: Path, tpm: Path) -> None:
        self.tpm = tpm
        self.tcti = f"swtpm:path={path}"
        self._stalled: list[socket.socket] = []
        self._busy = threading.Lock()
        self.arm(None)
        # The TCTI looks for the control channel beside the socket.
        if not os.path.lexists(f"{path}.ctrl"):
            os.symlink(f"{tpm}.ctrl", f"{path}.ctrl")
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen(64)
        threading.Thread(target=self._serve, daemon=True).start()

    def arm(
        self,
        action: Action | None,
        step: int = 1,
        times: int | None = 1,
        code: int | None = None,
    ) -> None:
        """Starts a new `exchanges`, and lets `action` take `times` commands, or with None all, from the `step`th.

        With `code`, only commands of that code are counted and taken.
        """
        self.relent()
        self._action, self._code = action, code
        self._first, self._times, self._counted = step, times, 0
        self.exchanges: list[Exchange] = []
        self.has_struck = False

    def relent(self) -> None:
        """Ends the action and any stall, once the exchange that is under way has ended."""
        with self._busy:
            self._action = None
            while self._stalled:
                self._stalled.pop().close()

    def close(self) -> None:
        self.relent()
        self._stop_listening()

    def _stop_listening(self) -> None:
        # Only a shutdown wakes the thread. It fails if the relay has vanished already.
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self) -> None:
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            # The TCTI connects anew for each command, and its program may be killed at any moment.
            with client, self._busy, suppress(ConnectionError):
                command = receive(client)
                if len(command) >= HEADER.size:
                    self._handle(Exchange(command, self.tpm), client)

    def _handle(self, exchange: Exchange, client: socket.socket) -> None:
        self.exchanges.append(exchange)
        answer = Silence.STALL if self._stalled else self._choose(exchange)(exchange)
        if isinstance(answer, bytes):
            exchange.answer = answer
            client.sendall(answer)
        elif answer is Silence.STALL:
            self._stalled.append(client.dup())
        elif answer is Silence.VANISH:
            self._stop_listening()

    def _choose(self, exchange: Exchange) -> Action:
        if self._action is None or self._code not in (None, exchange.code):
            return forward
        self._counted += 1
        is_early = self._counted < self._first
        is_late = self._times is not None and self._counted >= self._first + self._times
        if is_early or is_late:
            return forward
        self.has_struck = True
        return self._action


@contextmanager
def intercepting(path: Path) -> Iterator[Relay]:
    """Puts a relay at a running swtpm's own address, so that all programs agree on which TPM it is."""
    behind = path.rename(f"{path}.behind")
    try:
        relay = Relay(path, behind)
        try:
            yield relay
        finally:
            relay.close()
    finally:
        behind.replace(path)
