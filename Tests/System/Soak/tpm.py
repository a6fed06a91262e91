"""The one swtpm of a run, and its outages."""

import fcntl
import multiprocessing
import struct
from contextlib import contextmanager

from harness.messages import SESSIONS
from harness.swtpm import Swtpm
from sandbox import SCRATCH

TPM = Swtpm(SCRATCH)
ROOTS = SCRATCH / "roots.pem"
SET_LOCKOUT = 0x13A

# It goes up when an outage starts and when it ends, so it is odd during one.
epoch = multiprocessing.RawValue("i")


def manufacture():
    ROOTS.write_bytes(TPM.manufacture("--ecc").issuer)


def start():
    TPM.start()
    # No lockout and no try given back, so that the count at the end is of all that were spent.
    lockout, password_session = 0x4000000A, 0x40000009
    authorized = struct.pack(">IIIHBH", lockout, 9, password_session, 0, 0, 0)
    TPM.send(SET_LOCKOUT, authorized + struct.pack(">III", 10**9, 10**9, 1), SESSIONS)


@contextmanager
def outage():
    epoch.value += 1
    yield
    epoch.value += 1


def check_no_handles():
    """False if the last user was cut off, since it is then the next one's job to clean up."""
    with open(f"{TPM.socket}.lock", "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if lock.read(1) == b"\1":
            return False
        leaked = [hex(handle) for handle in TPM.loaded()]
        assert not leaked, f"Handles were left in the TPM: {leaked}"
        return True
