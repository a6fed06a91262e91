#!/usr/bin/python3 -IS
"""Stands in for `enclave`, and notes in the user's home how it was run.

With the file `hold` there, it waits until that is gone. With `complaint`, it then says that and fails.
"""

import ctypes
import json
import os
import platform
import sys
import time

KEYCTL = {"x86_64": 250}.get(platform.machine(), 219)
GET_KEYRING_ID, SESSION_KEYRING = 0, -3


def read(path):
    with open(path) as file:
        return file.read()


def main():
    status = dict(line.split(":", 1) for line in read("/proc/self/status").splitlines())
    run = {
        "words": sys.argv[1:],
        "input": sys.stdin.read(),
        "users": os.getresuid(),
        "groups": [os.getresgid(), sorted(os.getgroups())],
        "capabilities": int(status["CapPrm"], 16),
        "blocked": int(status["SigBlk"], 16),
        "ignored": int(status["SigIgn"], 16),
        "environment": read("/proc/self/environ").split("\0")[:-1],
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "leadsSession": os.getsid(0) == os.getpid(),
        "keyring": ctypes.CDLL(None).syscall(
            KEYCTL, GET_KEYRING_ID, SESSION_KEYRING, 0
        ),
    }
    os.chdir(os.environ["HOME"])
    while os.path.exists("hold"):
        time.sleep(0.01)
    complaint = read("complaint") if os.path.exists("complaint") else ""
    try:
        os.write(2, complaint.encode())
    except BrokenPipeError:
        run["wasLeftAlone"] = True
    with open("runs", "a") as runs:
        print(json.dumps(run), file=runs)
    sys.exit(1 if complaint else 0)


main()
