"""A real swtpm: starting it, its power, and what it holds, asked without the product."""

import os
import shutil
import struct
import subprocess
import tempfile
import tty
from pathlib import Path
from typing import NamedTuple, NoReturn

from harness import REPOSITORY, require
from harness.messages import HEADER, NO_SESSIONS, code_of, message, transmit
from harness.processes import Server, accepts, connect

# Commands of the TPM, and of swtpm's control channel.
STARTUP, SHUTDOWN, FLUSH_CONTEXT, GET_CAPABILITY = 0x144, 0x145, 0x165, 0x17A
INIT, STORE_VOLATILE, STOP = 2, 10, 14
DELETE_VOLATILE = 1

CAPABILITY_HANDLES, CAPABILITY_PROPERTIES = 1, 6
PERMANENT_FLAGS, LOCKOUT_COUNTER = 0x200, 0x20E
LOCKOUT_AUTH_SET = 4

# The first handle of each kind.
NV_INDICES, PERSISTENT = 0x01000000, 0x81000000
TRANSIENT, LOADED_SESSIONS, SAVED_SESSIONS = 0x80000000, 0x02000000, 0x03000000

POWERED = ("--flags", "not-need-init,startup-clear")


class Maker(NamedTuple):
    """The PEM certificates of a made-up maker of TPMs, and their keys."""

    root: bytes
    issuer: bytes
    root_key: bytes
    issuer_key: bytes


class Swtpm(Server):
    """Keeps its state in `state`, and listens at `socket`, by default `state`/tpm.

    Unless `is_powered`, it reads no state until `resume` or `boot`. With `is_shared`, every user may connect.
    """

    def __init__(
        self,
        state: Path,
        socket: Path | None = None,
        *,
        is_powered: bool = True,
        is_shared: bool = False,
    ) -> None:
        self.state, self.socket = state, socket or state / "tpm"
        self.control = Path(f"{self.socket}.ctrl")
        self.tcti = f"swtpm:path={self.socket}"
        mode = ",mode=0666" if is_shared else ""
        self._arguments = [
            *("--tpm2", "--tpmstate", f"dir={state}"),
            *("--ctrl", f"type=unixio,path={self.control}{mode}"),
            *(POWERED if is_powered else ()),
        ]
        listening = ["--server", f"type=unixio,path={self.socket}{mode}"]
        super().__init__(
            ["swtpm", "socket", *listening, *self._arguments],
            lambda: accepts(self.socket) and accepts(self.control),
            Path(f"{self.socket}.log"),
        )

    def manufacture(self, *flags: str) -> Maker:
        """Gives a TPM that is not powered an endorsement certificate. `flags` go to swtpm_setup."""
        with tempfile.TemporaryDirectory(dir=self.socket.parent) as folder:
            shutil.copytree(REPOSITORY / "swtpm-config", folder, dirs_exist_ok=True)
            command = ["swtpm_setup", "--tpm2", "--tpmstate", str(self.state)]
            command += ["--config", "swtpm_setup.conf", "--create-ek-cert", *flags]
            result = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, check=False
            )
            said = result.stdout + result.stderr
            require(result.returncode == 0, f"swtpm_setup failed. {said}")
            return Maker(
                Path(folder, "ca/swtpm-localca-rootca-cert.pem").read_bytes(),
                Path(folder, "ca/issuercert.pem").read_bytes(),
                Path(folder, "ca/swtpm-localca-rootca-privkey.pem").read_bytes(),
                Path(folder, "ca/signkey.pem").read_bytes(),
            )

    def become_device(self, link: Path) -> NoReturn:
        """Replaces this process with a swtpm behind a pseudo-terminal, which the `device:` TCTI opens as `link`."""
        back, device = os.openpty()
        tty.setraw(device)
        link.symlink_to(os.ttyname(device))
        os.set_inheritable(back, True)
        # Held open, since swtpm would take the last close for the end.
        os.set_inheritable(device, True)
        os.execvp("swtpm", ["swtpm", "chardev", "--fd", str(back), *self._arguments])

    def halt(self) -> None:
        """Lets go of the state folder, so that its files can be replaced."""
        self._tell(STOP)

    def save_memory(self) -> None:
        """Adds to the state folder what a power cut would lose."""
        self._tell(STORE_VOLATILE)

    def resume(self) -> None:
        """Reads the state folder, and deletes the saved memory from it."""
        self._tell(INIT, DELETE_VOLATILE)

    def boot(self) -> None:
        self.resume()
        self.send(STARTUP, bytes(2))

    def reboot(self) -> None:
        self.send(SHUTDOWN, bytes(2))
        self.boot()

    def cut_power(self) -> None:
        """Returns once it answers again."""
        self.kill()
        self.start()
        self.tries_spent()

    def send(self, code: int, body: bytes, tag: int = NO_SESSIONS) -> bytes:
        """The body of the answer to a command that has to succeed."""
        answer = transmit(self.socket, message(code, body, tag))
        is_success = len(answer) >= HEADER.size and code_of(answer) == 0
        require(is_success, f"The TPM answers {code:#x} with {answer.hex()}.")
        return answer[HEADER.size :]

    def handles(self, first: int) -> list[int]:
        return self._capability(CAPABILITY_HANDLES, first, 250)

    def loaded(self) -> list[int]:
        """The objects and sessions that a program should have flushed."""
        kinds = (TRANSIENT, LOADED_SESSIONS, SAVED_SESSIONS)
        return [handle for first in kinds for handle in self.handles(first)]

    def flush(self) -> None:
        """Does what the kernel's resource manager does when a program ends."""
        for handle in self.loaded():
            self.send(FLUSH_CONTEXT, handle.to_bytes(4))

    def tries_spent(self) -> int:
        return self.read_property(LOCKOUT_COUNTER)

    def has_lockout_password(self) -> bool:
        return bool(self.read_property(PERMANENT_FLAGS) & LOCKOUT_AUTH_SET)

    def read_property(self, number: int) -> int:
        _, value = self._capability(CAPABILITY_PROPERTIES, number, 1)
        return value

    def _capability(self, kind: int, first: int, count: int) -> list[int]:
        answer = self.send(GET_CAPABILITY, struct.pack(">III", kind, first, count))
        # The list follows a flag, the kind and a count.
        return [word for (word,) in struct.iter_unpack(">I", answer[9:])]

    def _tell(self, *words: int) -> None:
        with connect(self.control) as connection:
            connection.sendall(struct.pack(f">{len(words)}I", *words))
            require(connection.recv(4) == bytes(4), f"swtpm refused {words}.")
