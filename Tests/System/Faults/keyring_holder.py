"""Runs in new namespaces, prints the number of their user keyring, and keeps them until its input ends."""

import ctypes
import os
import sys

BIND, GET_KEYRING_ID, USER_KEYRING = 4096, 0, -4
scratch, keyctl = sys.argv[1], int(sys.argv[2])
libc = ctypes.CDLL(None)

# With no ENCLAVE_RUNTIME_DIR the command keeps a lock in /dev/shm, so only the scratch folder is shared there.
os.chdir(scratch)
assert libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", 0, None) == 0
os.makedirs(scratch, exist_ok=True)
assert libc.mount(b".", scratch.encode(), None, BIND, None) == 0
print(libc.syscall(keyctl, GET_KEYRING_ID, USER_KEYRING, 1), flush=True)
sys.stdin.read()
