"""The serial line to the guest's runner, which is inside/runner.py."""

import itertools
import json
import select
import time

from harness.processes import connect

# Seconds after which the guest is taken for dead. The runner gives up on a program well before.
PATIENCE = 300


class Channel:
    def __init__(self, path):
        self.connection = connect(path)
        self.is_broken = False
        self._numbers = itertools.count()
        self._unread = b""

    def close(self):
        self.connection.close()

    def tell(self, *request):
        """Does not wait for the answer, which a guest that is going down may never give."""
        number = next(self._numbers)
        self.connection.sendall(json.dumps([number, *request]).encode() + b"\n")
        return number

    def ask(self, *request):
        answer = self._answer_to(self.tell(*request), PATIENCE) or self._give_up()
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def await_boot(self):
        if not self._answer_to("boot", PATIENCE):
            self._give_up()

    def await_waking(self):
        """A runner that slept announces nothing, and what is sent before it wakes is lost."""
        if not any(self._answer_to(self.tell("ping"), 1) for _ in range(PATIENCE)):
            self._give_up()

    def _give_up(self):
        self.is_broken = True
        raise AssertionError("The guest does not answer. See console.log.")

    def _answer_to(self, number, seconds):
        deadline = time.monotonic() + seconds
        while (line := self._line(deadline)) is not None:
            try:
                answer = json.loads(line)
            except ValueError:
                # The firmware writes here too.
                continue
            if isinstance(answer, dict) and answer["to"] == number:
                return answer
        return None

    def _line(self, deadline):
        while b"\n" not in self._unread:
            left = max(deadline - time.monotonic(), 0)
            if not select.select([self.connection], [], [], left)[0]:
                return None
            self._unread += self.connection.recv(65536) or self._give_up()
        line, _, self._unread = self._unread.partition(b"\n")
        return line
