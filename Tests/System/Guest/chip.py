"""The guest's TPM: a swtpm, and the wire from QEMU to it.

QEMU would hand swtpm a socket of its own for the commands, and swtpm would then serve nobody else. The wire keeps that
socket and passes the commands on. So a check sees all that reaches the chip, and can ask the chip itself.
"""

import socket
import threading
from contextlib import contextmanager, suppress

from harness.messages import HEADER, NO_SESSIONS, code_of, receive, transmit
from harness.processes import PATIENCE, connect
from harness.swtpm import Swtpm

GET_RANDOM = 0x17B
# On swtpm's control channel.
SET_DATA_SOCKET = (16).to_bytes(4)


def is_kernels_own(command):
    """The kernel asks for random bytes whenever it likes, with no session."""
    return command[:2] == NO_SESSIONS.to_bytes(2) and code_of(command) == GET_RANDOM


def in_background(function, *arguments):
    def until_power_goes():
        with suppress(OSError):
            function(*arguments)

    threading.Thread(target=until_power_goes, daemon=True).start()


class Chip(Swtpm):
    def __init__(self, state, sockets):
        state.mkdir()
        super().__init__(state, sockets / "tpm", is_powered=False)
        self.maker = self.manufacture("--lock-nvram")
        # All that the guest has sent since the TPM was made.
        self.commands = []
        self._after_command = None
        self.wire = sockets / "wire"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.wire))
        self._listener.listen()
        in_background(self._accept)

    def commands_during(self, action):
        first = len(self.commands)
        action()
        return self.commands[first:]

    @contextmanager
    def stalling(self, step, code=None):
        """Holds back the answer to the `step`th command from now, of that `code` if one is given, until the end.

        It gives a function that waits for that command.
        """
        has_come, may_go = threading.Event(), threading.Event()
        counted = []

        def stall(command):
            if code in (None, code_of(command)):
                counted.append(command)
                if len(counted) == step:
                    has_come.set()
                    may_go.wait()

        def wait():
            assert has_come.wait(PATIENCE), f"Only {len(counted)} of {step} came."

        self._after_command = stall
        try:
            yield wait
        finally:
            self._after_command = None
            may_go.set()

    def _accept(self):
        while True:
            qemu, _ = self._listener.accept()
            in_background(self._pass_control, qemu)

    def _pass_control(self, qemu):
        with qemu, connect(self.control) as swtpm:
            while True:
                request, descriptors, *_ = socket.recv_fds(qemu, 4096, 1)
                if not request:
                    return
                if request == SET_DATA_SOCKET:
                    commands = socket.socket(fileno=descriptors[0])
                    in_background(self._pass_commands, commands)
                    qemu.sendall(bytes(4))
                else:
                    swtpm.sendall(request)
                    qemu.sendall(swtpm.recv(4096))

    def _pass_commands(self, qemu):
        with qemu:
            while len(command := receive(qemu)) >= HEADER.size:
                answer = transmit(self.socket, command)
                if not is_kernels_own(command):
                    self.commands.append(command)
                    if hook := self._after_command:
                        hook(command)
                qemu.sendall(answer)
