"""Runs commands with a relay before the test's TPM."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness.relay import intercepting

START_SESSION, POLICY_SECRET = 0x176, 0x151


@contextmanager
def relay(action, code=None, times=None):
    """`action` takes that many commands of that code, or all."""
    with intercepting(Path(os.environ["ENCLAVE_TPM"].partition("path=")[2])) as bus:
        bus.arm(action, times=times, code=code)
        yield bus


def run(line):
    return subprocess.run(["enclave", *line.split()], capture_output=True, check=False)
