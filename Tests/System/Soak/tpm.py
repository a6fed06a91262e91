"""The one swtpm of a run: its outages, and what it holds, asked without the library."""

import fcntl
import multiprocessing
import struct
import subprocess
from contextlib import contextmanager

from sandbox import SCRATCH, connect, serve
from simulator import HANDLE_RANGES, HEADER, NO_SESSIONS, Simulator, exchange

SIMULATOR = Simulator(SCRATCH)
CONTROL = f"{SIMULATOR.socket}.ctrl"
ROOTS = SCRATCH / "ca/issuercert.pem"
SET_LOCKOUT, STARTUP, SHUTDOWN, GET_CAPABILITY = 0x13A, 0x144, 0x145, 0x17A
NV_INDICES, PERSISTENT = 0x01000000, 0x81000000

# It goes up when an outage starts and when it ends, so it is odd during one.
epoch = multiprocessing.RawValue("i")


def send(code, body, tag=NO_SESSIONS):
    header = HEADER.pack(tag, HEADER.size + len(body), code)
    answer = exchange(SIMULATOR.socket, header + body)
    assert HEADER.unpack_from(answer)[2] == 0, f"The TPM refused {code:#x}: {answer}"
    return answer[HEADER.size :]


def capability(kind, first, count):
    # The list follows a flag, the kind and a count.
    listed = send(GET_CAPABILITY, struct.pack(">III", kind, first, count))[9:]
    return [word for (word,) in struct.iter_unpack(">I", listed)]


def handles(first):
    return set(capability(1, first, 250))


def tries_spent():
    return capability(6, 0x20E, 1)[1]


class TPM:
    def __init__(self):
        setup = "swtpm_setup --tpm2 --tpmstate . --config swtpm_setup.conf --create-ek-cert --ecc"
        subprocess.run(setup.split(), check=True, stdout=subprocess.DEVNULL)
        self.start()
        # No lockout and no try given back, so that the count at the end is of all that were spent.
        lockout, password_session = 0x4000000A, 0x40000009
        authorized = struct.pack(">IIIHBH", lockout, 9, password_session, 0, 0, 0)
        send(SET_LOCKOUT, authorized + struct.pack(">III", 10**9, 10**9, 1), 0x8002)

    def start(self):
        # Its control socket is there before this one.
        command, path = SIMULATOR.command_line(), SIMULATOR.socket
        self.process = serve(command, path, stderr=subprocess.DEVNULL)

    @contextmanager
    def outage(self):
        epoch.value += 1
        yield
        epoch.value += 1

    def reboot(self):
        with self.outage():
            send(SHUTDOWN, bytes(2))
            with connect(CONTROL) as control:
                control.sendall(struct.pack(">II", 2, 0))
                assert control.recv(4) == bytes(4), "swtpm did not reset."
            send(STARTUP, bytes(2))

    def cut_power(self):
        with self.outage():
            self.process.kill()
            self.process.wait()
            self.start()
            tries_spent()

    def check_no_handles(self):
        """False if the last user was cut off, since it is then the next one's job to clean up."""
        with open(f"{SIMULATOR.socket}.lock", "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if lock.read(1) == b"\1":
                return False
            leaked = [hex(each) for first in HANDLE_RANGES for each in handles(first)]
            assert not leaked, f"Handles were left in the TPM: {leaked}"
            return True
